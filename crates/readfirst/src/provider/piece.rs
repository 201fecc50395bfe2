//! What a message is made of, whatever its format. Responses and transcripts are both read into these.

use serde_json::Value;

use super::transcript::RecordedResult;
use crate::data::message::ToolCall;
use crate::data::text::scalar;

pub(super) enum Piece {
    User(String),
    Model(String),
    Call(ToolCall),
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

    /// Arguments come as JSON text or as JSON, and compatible servers swap the two.
    pub(super) fn call(id: &Value, name: &Value, arguments: &Value) -> Result<Self, Problem> {
        let name = name.as_str().ok_or("has a call with no `name`")?;
        let call = ToolCall::new(name, present(arguments).map_or_else(|| "{}".into(), verbatim));
        Ok(Self::Call(ToolCall { id: scalar(id).map(Into::into), ..call }))
    }

    pub(super) fn result(id: &Value, name: Option<&str>, text: String, is_error: bool) -> Self {
        let (id, name) = (scalar(id).map(Into::into), name.map(Into::into));
        Self::Result { id, name, result: RecordedResult { text, is_error } }
    }
}

pub(super) fn present(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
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
