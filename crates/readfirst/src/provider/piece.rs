//! What a message is made of, whatever its format. Responses and transcripts are both read into these.

use serde_json::{Value, json};

use super::transcript::RecordedResult;
use crate::data::message::ToolCall;
use crate::data::text::scalar;

pub(super) enum Piece {
    User(String),
    Model(String),
    Call(ToolCall),
    /// A call to a custom, remote or built-in tool. Replay reports it, and a host does not dispatch it.
    OtherCall(ToolCall),
    /// Only Gemini pairs a result by `name`.
    Result {
        id: Option<String>,
        name: Option<String>,
        result: RecordedResult,
    },
}

/// What is wrong with a message, worded to follow its name.
pub(super) type Problem = &'static str;

pub(super) type Reader = fn(&Value) -> Result<Vec<Piece>, Problem>;

/// The model's part of a response.
pub(super) struct Output {
    pub(super) messages: Vec<Value>,
    /// Whether generation stopped inside the last call.
    pub(super) cut_short: bool,
}

impl Piece {
    /// The words of whoever has `role`. Instructions are nobody's.
    pub(super) fn words(role: &Value, text: String) -> Result<Option<Self>, Problem> {
        match role.as_str() {
            Some("user") => Ok(Some(Self::User(text))),
            Some("assistant" | "model") => Ok(Some(Self::Model(text))),
            Some("system" | "developer") => Ok(None),
            _ => Err("has no known `role`"),
        }
    }

    pub(super) fn call(id: &Value, name: &Value, arguments: &Value) -> Result<Self, Problem> {
        tool_call(id, name, arguments).map(Self::Call)
    }

    pub(super) fn other_call(id: &Value, name: &Value, arguments: &Value) -> Result<Self, Problem> {
        tool_call(id, name, arguments).map(Self::OtherCall)
    }

    /// A call to one of OpenAI's `custom` tools, whose one argument is free text.
    pub(super) fn custom_call(id: &Value, call: &Value) -> Result<Self, Problem> {
        Self::other_call(id, &call["name"], &json!({"input": call["input"]}))
    }

    pub(super) fn result(id: &Value, name: Option<&str>, text: String, is_error: bool) -> Self {
        let (id, name) = (scalar(id).map(Into::into), name.map(Into::into));
        Self::Result { id, name, result: RecordedResult { text, is_error } }
    }
}

/// Arguments come as JSON text or as JSON, and compatible servers swap the two.
fn tool_call(id: &Value, name: &Value, arguments: &Value) -> Result<ToolCall, Problem> {
    let name = name.as_str().ok_or("has a call with no `name`")?;
    let call = ToolCall::new(name, present(arguments).map_or_else(|| "{}".into(), verbatim));
    Ok(ToolCall { id: scalar(id).map(Into::into), ..call })
}

pub(super) fn present(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
}

/// Whether a field such as `error` reports one, rather than saying that there is none.
pub(crate) fn is_raised(flag: &Value) -> bool {
    !(flag.is_null() || *flag == false || *flag == 0 || *flag == "")
}

/// The elements of a list that may be left out.
pub(super) fn items(list: &Value) -> Result<&[Value], Problem> {
    match list {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err("has a single value where a list belongs"),
    }
}

/// A string as itself, and anything else as JSON.
pub(super) fn verbatim(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The text of a `content` field: a string, or typed blocks of which some are text.
pub(super) fn text(content: &Value) -> String {
    let is_block = |block: &Value| block["type"].is_string();
    match content {
        Value::Null => String::new(),
        Value::Array(blocks) if blocks.iter().all(is_block) => {
            let texts =
                blocks.iter().filter_map(|block| block["text"].as_str().or(block["refusal"].as_str()));
            texts.collect::<Vec<_>>().join("\n")
        }
        _ => verbatim(content),
    }
}

/// The text of a result. Logs often hold it as JSON, and a list of records may have `type` fields too.
pub(super) fn result_text(content: &Value) -> String {
    const BLOCKS: [&str; 6] = ["text", "image", "image_url", "audio", "file", "document"];
    let is_block = |block: &Value| {
        let kind = block["type"].as_str().unwrap_or_default();
        BLOCKS.contains(&kind.trim_start_matches("input_").trim_start_matches("output_"))
            && block.get("id").is_none()
    };
    match content {
        Value::Array(items) if !items.iter().any(is_block) => content.to_string(),
        _ => text(content),
    }
}
