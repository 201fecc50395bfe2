//! A gated tool as rig calls it. The gate is asked here, after rig's hooks have had the arguments.

use std::sync::Arc;

use readfirst::{GateError, Reply, ToolCall, ToolSpec};
use rig_agent::core::message::ToolName;
use rig_agent::tool::{DynamicTool, ToolExecutionError, ToolOutput};

use crate::conversation::Conversation;

const NO_RUN: &str = "Refused: this tool runs only in the agent that `gated_tools` gave it to.";

/// rig turns down only an empty name, which no gate holds.
pub(crate) fn dynamic(spec: ToolSpec, conversation: Arc<Conversation>) -> Option<DynamicTool> {
    let name = ToolName::new(&spec.name).ok()?;
    Some(DynamicTool::new(name, spec.description, spec.parameters, move |arguments| {
        let (conversation, call) = (conversation.clone(), ToolCall::from_value(&spec.name, &arguments));
        Box::pin(async move {
            outcome(conversation.dispatch(call).await.ok_or_else(|| ToolExecutionError::refused(NO_RUN))?)
        })
    }))
}

fn outcome(reply: Reply) -> Result<ToolOutput, ToolExecutionError> {
    if !reply.is_error() {
        return Ok(ToolOutput::text(reply.into_text()));
    }
    let Some(verdict) = reply.refusal() else { return Err(ToolExecutionError::other(reply.text())) };
    let error = match verdict {
        // To rig, a refusal means that nothing ran.
        GateError::Unavailable { .. } | GateError::OutcomeUnknown { .. } => {
            ToolExecutionError::other(reply.text())
        }
        _ => ToolExecutionError::refused(reply.text()),
    };
    Err(error.with_code(verdict.code()).with_source(verdict.clone()))
}
