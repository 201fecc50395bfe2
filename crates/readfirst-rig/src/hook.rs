//! Tells the conversation where rig's runs and turns begin and end.

use std::sync::Arc;

use readfirst::ToolCall;
use rig_agent::agent::{
    AgentHook, DispatchAction, DispatchEvent, HookContext, InvalidToolCallAction, InvalidToolCallContext,
    ModelSelection, ModelSelectionAction, RunSettled, RunStart, RunStartAction, StepEventKind,
};
use rig_agent::core::message::{Message, UserContent};

use crate::conversation::Conversation;

const HALTED: &str = "the gate has halted this trace, because the model kept repeating a refused call";

pub(crate) struct Boundaries(pub(crate) Arc<Conversation>);

impl AgentHook for Boundaries {
    async fn on_run_start(&self, context: &HookContext, start: RunStart<'_>) -> RunStartAction {
        if let Err(busy) = self.0.join(context) {
            return RunStartAction::stop(busy);
        }
        if let Message::User { content } = start.prompt {
            for part in content {
                if let UserContent::Text(words) = part {
                    self.0.trace.user_said(&words.text);
                }
            }
        }
        RunStartAction::Continue
    }

    // Unlike `on_completion_call`, this sees the history that other hooks have substituted.
    fn on_model_select(&self, context: &HookContext, request: ModelSelection<'_>) -> ModelSelectionAction {
        if self.0.trace.is_halted() {
            return ModelSelectionAction::Stop(HALTED.into());
        }
        match self.0.next_turn(context, request) {
            Ok(()) => ModelSelectionAction::Continue,
            Err(busy) => ModelSelectionAction::Stop(busy.into()),
        }
    }

    // A resumed run can start with its pending calls.
    async fn on_dispatch(&self, context: &HookContext, _: DispatchEvent<'_>) -> DispatchAction {
        self.0.join(context).map_or_else(DispatchAction::stop, |()| DispatchAction::Proceed)
    }

    // rig would end the run over a tool that the scope hides. The gate says why, and records it.
    async fn on_invalid_tool_call(
        &self,
        _: &HookContext,
        call: &InvalidToolCallContext,
    ) -> Option<InvalidToolCallAction> {
        let (trace, name) = (&self.0.trace, &call.tool_name);
        let hidden = !call.available_tools.contains(name)
            && trace.gate().tools().any(|tool| tool.name == *name)
            && trace.tools().iter().all(|tool| tool.name != *name);
        if !hidden {
            return None;
        }
        let reply = self.0.dispatch(ToolCall::new(name, call.args.as_deref().unwrap_or_default())).await?;
        Some(InvalidToolCallAction::skip(reply.into_text()))
    }

    async fn on_run_settled(&self, context: &HookContext, settled: RunSettled<'_>) {
        self.0.leave(context, settled.messages.unwrap_or_default());
    }

    fn observes(&self, kind: StepEventKind) -> bool {
        use StepEventKind::{InvalidToolCall, RunSettled, RunStart, ToolDispatch};
        matches!(kind, RunStart | ToolDispatch | InvalidToolCall | RunSettled)
    }
}
