//! OpenAI Responses.

use serde_json::{Value, json};

use super::error::FormatError;
use super::piece::{Output, Piece, Problem, text};
use super::schema;
use crate::data::declaration::ToolSpec;
use crate::data::message::Reply;

// `strict` is always sent, because this API tries strict mode when it is left out.
pub(super) fn tool(tool: &ToolSpec, strict: bool) -> Result<Value, FormatError> {
    Ok(json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": schema::openai(tool, strict)?,
        "strict": strict,
    }))
}

pub(super) fn result(reply: &Reply) -> Value {
    json!({"type": "function_call_output", "call_id": reply.id().unwrap_or_default(), "output": reply.text()})
}

pub(super) fn output(response: &Value) -> Result<Output, FormatError> {
    let items = response["output"]
        .as_array()
        .ok_or_else(|| FormatError::malformed("the response", "has no `output` list"))?;
    let cut_short = items.last().is_some_and(|last| {
        let status = last["status"].as_str().or(response["status"].as_str());
        last["type"] == "function_call" && status.is_some_and(|status| status != "completed")
    });
    Ok(Output { messages: items.clone(), cut_short })
}

pub(super) fn read(item: &Value) -> Result<Vec<Piece>, Problem> {
    let piece = match item["type"].as_str() {
        Some("function_call") => Some(Piece::call(&item["call_id"], &item["name"], &item["arguments"])?),
        Some("function_call_output") => {
            Some(Piece::result(&item["call_id"], None, text(&item["output"]), false))
        }
        Some("message") | None => Piece::words(&item["role"], text(&item["content"]))?,
        // Reasoning, and tools that the provider runs.
        Some(_) => None,
    };
    Ok(Vec::from_iter(piece))
}
