//! Anthropic Messages.

use serde_json::{Value, json};

use super::error::FormatError;
use super::piece::{Output, Piece, Problem, items, result_text, text};
use super::schema;
use crate::data::declaration::ToolSpec;
use crate::data::message::Reply;

pub(super) fn tool(tool: &ToolSpec) -> Result<Value, FormatError> {
    Ok(json!({"name": tool.name, "description": tool.description, "input_schema": schema::anthropic(tool)?}))
}

pub(super) fn results(replies: &[Reply]) -> Value {
    let block = |reply: &Reply| {
        json!({
            "type": "tool_result",
            "tool_use_id": reply.id().unwrap_or_default(),
            "content": reply.text(),
            "is_error": reply.is_error(),
        })
    };
    json!({"role": "user", "content": replies.iter().map(block).collect::<Value>()})
}

pub(super) fn output(response: &Value) -> Result<Output, FormatError> {
    let blocks = response["content"]
        .as_array()
        .ok_or_else(|| FormatError::malformed("the response", "has no `content` list"))?;
    let stopped = matches!(
        response["stop_reason"].as_str(),
        Some("max_tokens" | "model_context_window_exceeded" | "refusal" | "schema_enforcement_failed")
    );
    // The API sends empty content, but does not take it back.
    let message = blocks.first().map(|_| json!({"role": "assistant", "content": blocks}));
    let cut_short = stopped && blocks.last().is_some_and(|block| block["type"] == "tool_use");
    Ok(Output { messages: Vec::from_iter(message), cut_short })
}

/// Whether `message` has what sets this format apart from Chat Completions.
pub(super) fn claims(message: &Value) -> bool {
    let is_tool = |block: &Value| {
        matches!(
            block["type"].as_str(),
            Some("tool_use" | "tool_result" | "mcp_tool_use" | "mcp_tool_result")
        )
    };
    message["content"].as_array().is_some_and(|blocks| blocks.iter().any(is_tool))
}

pub(super) fn read(message: &Value) -> Result<Vec<Piece>, Problem> {
    let mut pieces = Vec::new();
    for block in items(&message["content"])? {
        pieces.extend(match block["type"].as_str() {
            Some("text") => Piece::words(&message["role"], text(&block["text"]))?,
            Some("tool_use") => Some(Piece::call(&block["id"], &block["name"], &block["input"])?),
            Some("mcp_tool_use") => Some(Piece::other_call(&block["id"], &block["name"], &block["input"])?),
            Some("tool_result" | "mcp_tool_result") => {
                let failed = block["is_error"] == true || block["status"] == "failed";
                Some(Piece::result(&block["tool_use_id"], None, result_text(&block["content"]), failed))
            }
            _ => None,
        });
    }
    Ok(pieces)
}
