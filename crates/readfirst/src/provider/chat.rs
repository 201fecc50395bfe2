//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::error::FormatError;
use super::piece::{Output, Piece, Problem, items, present, result_text, text};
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
    if matches!(message["role"].as_str(), Some("tool" | "function")) {
        return Ok(vec![Piece::result(
            &message["tool_call_id"],
            None,
            result_text(&message["content"]),
            false,
        )]);
    }
    // Some other API's message, whose calls would go unnoticed.
    if message["content"].as_array().is_some_and(|blocks| blocks.iter().any(|block| block["type"].is_null()))
    {
        return Err("has a content block with no `type`");
    }
    let content = text(present(&message["content"]).unwrap_or(&message["refusal"]));
    let mut pieces = Vec::from_iter(Piece::words(&message["role"], content)?);
    let function = |id, function: &Value| Piece::call(id, &function["name"], &function["arguments"]);
    for call in items(&message["tool_calls"])? {
        pieces.push(match call["type"].as_str() {
            Some("custom") => Piece::custom_call(&call["id"], &call["custom"])?,
            _ => function(&call["id"], &call["function"])?,
        });
    }
    if let Some(legacy) = present(&message["function_call"]) {
        pieces.push(function(&Value::Null, legacy)?);
    }
    Ok(pieces)
}
