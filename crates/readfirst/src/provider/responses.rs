//! OpenAI Responses.

use serde_json::{Value, json};

use super::error::FormatError;
use super::piece::{Output, Piece, Problem, present, result_text, text};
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

/// Whether `item` has what sets this format apart from Chat Completions.
pub(super) fn claims(item: &Value) -> bool {
    let kind = item["type"].as_str().filter(|kind| *kind != "message");
    kind.is_some() && (item["role"].is_null() || item["call_id"].is_string())
}

pub(super) fn read(item: &Value) -> Result<Vec<Piece>, Problem> {
    let id = present(&item["call_id"]).unwrap_or(&item["id"]);
    let result = |output, failed| Piece::result(id, None, result_text(output), failed);
    let piece = match item["type"].as_str() {
        Some("function_call") => Some(Piece::call(id, &item["name"], &item["arguments"])?),
        Some("custom_tool_call") => Some(Piece::custom_call(id, item)?),
        Some("mcp_call") => {
            let (call, error) =
                (Piece::other_call(id, &item["name"], &item["arguments"])?, present(&item["error"]));
            let outcome = error.or(present(&item["output"])).map(|output| result(output, error.is_some()));
            return Ok([call].into_iter().chain(outcome).collect());
        }
        Some(kind @ ("apply_patch_call" | "computer_call" | "local_shell_call" | "shell_call")) => {
            let arguments = present(&item["operation"]).unwrap_or(&item["action"]);
            Some(Piece::other_call(id, &kind.trim_end_matches("_call").into(), arguments)?)
        }
        Some(kind) if kind.ends_with("_call_output") => {
            Some(result(&item["output"], item["status"] == "failed"))
        }
        Some("message") | None => Piece::words(&item["role"], text(&item["content"]))?,
        // Reasoning, and the provider's searches and sandboxes.
        Some(_) => None,
    };
    Ok(Vec::from_iter(piece))
}
