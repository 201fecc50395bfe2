//! What an agent's tools and its hook share: the trace, and the run that is using it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use readfirst::{Reply, ToolCall, Trace, Turn};
use rig_agent::agent::{HookContext, ModelSelection, RunId};
use rig_agent::core::message::Message;

use crate::shown::Shown;

const BUSY: &str = "this agent is already in a run, and the two would share what its trace has read; \
                    build an agent with its own trace for each conversation";

pub(crate) struct Conversation {
    pub(crate) trace: Trace,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// rig's scratchpad owns the run, so one that is dropped midway ends without a word to us.
    run: Weak<Run>,
    /// Whether the run's history has been compared with `shown`.
    compared: bool,
    shown: Shown,
}

struct Run {
    id: RunId,
    turn: Mutex<Option<Arc<Turn>>>,
}

/// A run's entry in the scratchpad. An agent has more than one if it was given several traces.
#[derive(Clone, Default)]
struct Runs(Vec<Arc<Run>>);

impl Conversation {
    pub(crate) fn new(trace: Trace) -> Self {
        Self { trace, state: Mutex::default() }
    }

    /// Gives the trace to the run of `context`, unless another has it.
    pub(crate) fn join(&self, context: &HookContext) -> Result<(), &'static str> {
        let mut state = lock(&self.state);
        if let Some(run) = state.run.upgrade() {
            return if run.id == context.run_id() { Ok(()) } else { Err(BUSY) };
        }
        let run = Arc::new(Run { id: context.run_id(), turn: Mutex::new(Some(self.trace.turn().into())) });
        (state.run, state.compared) = (Arc::downgrade(&run), false);
        context.scratchpad().update(|Runs(runs)| runs.push(run));
        // Whatever a dropped run left behind was never shown.
        state.shown.hand_over(&self.trace, None);
        Ok(())
    }

    /// Ends the turn whose results `request` carries, and begins the one that answers it.
    pub(crate) fn next_turn(
        &self,
        context: &HookContext,
        request: ModelSelection<'_>,
    ) -> Result<(), &'static str> {
        self.join(context)?;
        let mut state = lock(&self.state);
        state.shown.hand_over(&self.trace, request.history.last().map(|calls| [calls, request.prompt]));
        // Within a run the history only grows, unless a hook replaces it.
        let replaced = request.request_patch.and_then(|patch| patch.history.as_deref());
        if replaced.is_some() || !state.compared {
            state
                .shown
                .keep_only(&self.trace, replaced.unwrap_or(request.history).iter().chain([request.prompt]));
            state.compared = true;
        }
        if let Some(run) = state.run.upgrade() {
            *lock(&run.turn) = Some(self.trace.turn().into());
        }
        Ok(())
    }

    /// Makes `call` in the current turn. Outside a run there is none.
    pub(crate) async fn dispatch(&self, call: ToolCall) -> Option<Reply> {
        let run = lock(&self.state).run.upgrade()?;
        let turn = lock(&run.turn).clone()?;
        drop(run);
        let reply = turn.dispatch(call).await;
        lock(&self.state).shown.answered(reply.call_id());
        Some(reply)
    }

    /// Takes the trace back from the run of `context`, which added `messages` to its history.
    pub(crate) fn leave(&self, context: &HookContext, messages: &[Message]) {
        let mut state = lock(&self.state);
        if let Some(run) = state.run.upgrade().filter(|run| run.id == context.run_id()) {
            state.shown.hand_over(&self.trace, messages.last_chunk().map(<[_; 2]>::each_ref));
            state.run = Weak::new();
            // A finished stream keeps its scratchpad until it is dropped.
            *lock(&run.turn) = None;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
