//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::error::FormatError;
use super::piece::{Output, Piece, Problem, is_raised, items, present, verbatim};
use crate::data::declaration::ToolSpec;
use crate::data::message::Reply;

// The older `parameters` field takes an OpenAPI subset with no maps and no empty objects.
pub(super) fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters})
}

pub(super) fn toolbox(declarations: Vec<Value>) -> Value {
    if declarations.is_empty() { json!([]) } else { json!([{"functionDeclarations": declarations}]) }
}

pub(super) fn results(replies: &[Reply]) -> Value {
    let part = |reply: &Reply| {
        let key = if reply.is_error() { "error" } else { "output" };
        let mut response = json!({"name": reply.name(), "response": {key: reply.text()}});
        if let Some(id) = reply.id() {
            response["id"] = id.into();
        }
        json!({"functionResponse": response})
    };
    json!({"role": "user", "parts": replies.iter().map(part).collect::<Value>()})
}

pub(super) fn output(response: &Value) -> Result<Output, FormatError> {
    let candidate = &response["candidates"][0];
    let reason = present(&candidate["finishReason"]).or(present(&response["promptFeedback"]["blockReason"]));
    let messages = match (present(&candidate["content"]["parts"][0]), reason) {
        (Some(_), _) => vec![json!({"role": "model", "parts": candidate["content"]["parts"]})],
        (None, Some(reason)) if reason == "STOP" => Vec::new(),
        (None, Some(reason)) => return Err(FormatError::provider(reason)),
        (None, None) => return Err(FormatError::malformed("the response", "has no `candidates[0].content`")),
    };
    // A call comes whole or not at all.
    Ok(Output { messages, cut_short: false })
}

pub(super) fn read(content: &Value) -> Result<Vec<Piece>, Problem> {
    let user = Value::from("user");
    let role = present(&content["role"]).unwrap_or(&user);
    let mut pieces = Vec::new();
    for part in items(&content["parts"])? {
        // The API takes either spelling, and the Python SDK records the second.
        let field = |camel: &str, snake: &str| present(&part[camel]).or(present(&part[snake]));
        if let Some(call) = field("functionCall", "function_call") {
            pieces.push(Piece::call(&call["id"], &call["name"], &call["args"])?);
        } else if let Some(result) = field("functionResponse", "function_response") {
            let response = &result["response"];
            let error = Some(&response["error"]).filter(|error| is_raised(error));
            // The field must be an object, so hosts wrap what is not.
            let sole = response
                .as_object()
                .filter(|fields| fields.keys().filter(|key| *key != "error").count() == 1);
            let wrapped = sole.and_then(|fields| fields.get("output").or(fields.get("result")));
            let text = verbatim(error.or(wrapped).unwrap_or(response));
            pieces.push(Piece::result(&result["id"], result["name"].as_str(), text, error.is_some()));
        } else if let Some(text) = part["text"].as_str().filter(|_| part["thought"] != true) {
            pieces.extend(Piece::words(role, text.into())?);
        }
    }
    Ok(pieces)
}
