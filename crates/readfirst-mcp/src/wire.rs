//! The gate's tools, calls and replies in MCP's shapes.

use readfirst::{GateError, Reply, ToolCall, ToolSpec};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, Implementation, ServerCapabilities, ServerConfig,
    Tool, ToolAnnotations,
};
use serde_json::Value;

pub(crate) fn own_name() -> Implementation {
    Implementation::new("readfirst", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn config(name: Implementation) -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(name)
}

pub(crate) fn tool(spec: ToolSpec) -> Tool {
    let writes = spec.kind.writes();
    // In MCP a tool that is not destructive only ever adds, which no declaration promises.
    let annotations = ToolAnnotations::new()
        .read_only(!writes)
        .destructive(writes)
        .idempotent(!writes || spec.idempotent)
        .open_world(spec.external);
    let schema = if let Value::Object(schema) = spec.parameters { schema } else { Default::default() };
    Tool::new(spec.name, spec.description, schema).with_annotations(annotations)
}

pub(crate) fn call(request: &CallToolRequestParams) -> ToolCall {
    let arguments = request.arguments.as_ref().and_then(|arguments| serde_json::to_string(arguments).ok());
    ToolCall::new(&request.name, arguments.unwrap_or_default())
}

pub(crate) fn result(reply: Reply) -> Result<CallToolResult, ErrorData> {
    match reply.refusal() {
        Some(unknown @ GateError::UnknownTool { .. }) => {
            Err(ErrorData::invalid_params(unknown.to_string(), None))
        }
        _ if reply.is_error() => Ok(error(reply.into_text())),
        _ => Ok(CallToolResult::success(vec![ContentBlock::text(reply.into_text())])),
    }
}

pub(crate) fn error(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
