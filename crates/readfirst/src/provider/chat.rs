//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::error::FormatError;
use super::piece::{Output, Piece, Problem, items, present, text};
use super::schema;
use crate::data::declaration::ToolSpec;
use crate::data::message::Reply;

pub(super) fn tool(tool: &ToolSpec, strict: bool) -> Result<Value, FormatError> {
    let parameters = schema::openai(tool, strict)?;
    let mut function = json!({"name": tool.name, "description": tool.description, "parameters": parameters});
    // Off is the default, and not every compatible server knows the field.
    if strict {
        function["strict"] = true.into();
    }
    Ok(json!({"type": "function", "function": function}))
}

pub(super) fn result(reply: &Reply) -> Value {
    json!({"role": "tool", "tool_call_id": reply.id().unwrap_or_default(), "content": reply.text()})
}

pub(super) fn output(response: &Value) -> Result<Output, FormatError> {
    let choice = &response["choices"][0];
    let message = present(&choice["message"])
        .ok_or_else(|| FormatError::malformed("the response", "has no `choices[0].message`"))?;
    let cut_short = matches!(choice["finish_reason"].as_str(), Some("length" | "content_filter"));
    Ok(Output { messages: vec![message.clone()], cut_short })
}

pub(super) fn read(message: &Value) -> Result<Vec<Piece>, Problem> {
    let content = text(present(&message["content"]).unwrap_or(&message["refusal"]));
    if matches!(message["role"].as_str(), Some("tool" | "function")) {
        return Ok(vec![Piece::result(&message["tool_call_id"], None, content, false)]);
    }
    // Some other API's message, whose calls would go unnoticed.
    if message["content"].as_array().is_some_and(|blocks| blocks.iter().any(|block| block["type"].is_null()))
    {
        return Err("has a content block with no `type`");
    }
    let mut pieces = Vec::from_iter(Piece::words(&message["role"], content)?);
    let calls = items(&message["tool_calls"])?.iter().filter(|call| call["type"] != "custom");
    let legacy = present(&message["function_call"]).map(|function| (&Value::Null, function));
    for (id, function) in calls.map(|call| (&call["id"], &call["function"])).chain(legacy) {
        pieces.push(Piece::call(id, &function["name"], &function["arguments"])?);
    }
    Ok(pieces)
}
