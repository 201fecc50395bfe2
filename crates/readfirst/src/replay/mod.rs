//! What the gate would have refused in a conversation that was recorded without it.
//!
//! Each recorded call takes the live call path, without its body. Replay is open loop: a refused
//! write still ran in the recording, and what the model had seen follows the recording.
//!
//! ```
//! use readfirst::{Gate, Memory, Scope, tool, tools};
//! use serde_json::json;
//!
//! /// Fetch an order.
//! #[tool(kind = "read", resource = "order:{id}")]
//! async fn get_order(id: &str) -> anyhow::Result<String> { Ok(id.into()) }
//!
//! /// Cancel an order.
//! #[tool(kind = "write", resource = "order:{id}", requires = "cancel")]
//! async fn cancel_order(id: &str) -> anyhow::Result<String> { Ok(id.into()) }
//!
//! let gate = Gate::builder(Memory::new()).tools(tools![get_order, cancel_order]).build()?;
//! let report = gate.replay(Scope::new("alice").grant("cancel")).run(&json!([
//!     {"type": "function_call", "call_id": "a", "name": "cancel_order", "arguments": "{\"id\":42}"},
//!     {"type": "function_call_output", "call_id": "a", "output": "cancelled"},
//! ]))?;
//! assert_eq!(report.refusals[0].error.code(), "not_read");
//! # anyhow::Ok(())
//! ```

#[cfg(feature = "manifest")]
mod manifest;
mod report;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::report::{Gap, Refusal, Report, Unevaluated};
use crate::data::error::GateError;
use crate::data::record::Target;
use crate::data::resource::{Needs, Resource};
use crate::data::scope::Scope;
pub use crate::documents::{InputError, documents};
use crate::gate::Gate;
use crate::gate::builder::Settings;
use crate::gate::path::route::Replayed;
use crate::gate::path::{Delivery, Purpose};
use crate::gate::runtime::block_on;
use crate::gate::trace::Trace;
use crate::provider::{Event, FormatError, RecordedCall, RecordedResult, transcript};
use crate::store::Memory;

/// Judges recorded conversations by a gate's tools. Start with [`Gate::replay`].
#[derive(Clone)]
pub struct Replay {
    gate: Gate,
    scope: Scope,
    results: Arc<Results>,
}

type Results = dyn Fn(&str, &RecordedResult) -> Option<Value> + Send + Sync;

impl Gate {
    /// Replays conversations as if `scope` had held them. No body runs, no state or
    /// [`ResourceType`](crate::ResourceType) is asked, and nothing reaches this gate's store.
    #[must_use]
    pub fn replay(&self, scope: Scope) -> Replay {
        Replay { gate: self.clone(), scope, results: Arc::new(|_, result| returned(result)) }
    }
}

impl Replay {
    /// Says what a tool returned, given its name and its recorded result, or `None` if it failed.
    ///
    /// By default, a result has failed if the provider flags it or it starts with the word `Error`
    /// or `Refused`. Otherwise it is its text, read as JSON if it is that.
    #[must_use]
    pub fn results(
        self,
        read: impl Fn(&str, &RecordedResult) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self { results: Arc::new(read), ..self }
    }

    /// Judges one conversation, in any form that [`transcript`] reads. It needs no runtime.
    ///
    /// # Errors
    /// If it is in none of those forms.
    pub fn run(&self, conversation: &Value) -> Result<Report, FormatError> {
        let events = transcript(conversation)?;
        Ok(block_on(self.follow(events)))
    }

    /// For tests: every call of `conversation` passes, and nothing was left unevaluated.
    ///
    /// # Panics
    /// With the report, if that is not so.
    #[track_caller]
    pub fn assert_clean(&self, conversation: &Value) {
        match self.run(conversation) {
            Ok(report) => assert!(report.is_clean(), "{report}"),
            Err(error) => panic!("{error}"),
        }
    }

    async fn follow(&self, events: Vec<Event>) -> Report {
        let live = &self.gate.0;
        let settings = Settings { halt_after: None, ..live.settings.clone() };
        let store = Arc::new(Memory::new());
        let scratch = Gate::assemble(live.registry.clone(), store, settings, <_>::default(), <_>::default());
        let (trace, mut report) = (scratch.trace(self.scope.clone()), Report::default());
        for event in events {
            match event {
                Event::User(words) => trace.user_said(&words),
                Event::Unpaired(_) => report.unpaired += 1,
                Event::Turn(calls) => {
                    let turn = trace.reserve(calls.len() as u64);
                    for (call, number) in calls.into_iter().zip(turn..) {
                        self.judge(&trace, call, number, turn, &mut report).await;
                        report.calls += 1;
                    }
                }
            }
        }
        report
    }

    async fn judge(
        &self,
        trace: &Trace,
        recorded: RecordedCall,
        number: u64,
        turn: u64,
        report: &mut Report,
    ) {
        let (call, tool) = (report.calls, recorded.call.name().to_owned());
        let result = recorded.result.and_then(|result| (self.results)(&tool, &result));
        let (ran, purpose) =
            (result.is_some(), Purpose::Replay(result.map(|value| value.to_string().into())));
        let mut note = |gap| report.unevaluated.push(Unevaluated { call, tool: tool.clone(), gap });
        let (Replayed { mut refusal, unevaluated, targets }, writes) =
            match trace.send(recorded.call, number, turn, purpose).await {
                (Delivery::Replayed(replayed), writes) => (*replayed, writes),
                (Delivery::Refusal(_), _) => return note(Gap::UnknownTool),
                _ => return note(Gap::Panic),
            };
        unevaluated.into_iter().map(Gap::Hook).for_each(&mut note);

        let is_typed = |target: &&Target| writes && self.gate.0.types.get(target.resource.kind()).is_some();
        let typed: Vec<_> = targets.iter().filter(is_typed).collect();
        for kind in typed.chunk_by(|a, b| a.resource.kind() == b.resource.kind()) {
            note(Gap::ResourceType(kind[0].resource.kind().into()));
        }
        // Only its type could say whether a resource was there, so such a write may be a create.
        let may_be_new = |resource: &Resource| {
            let found = typed.binary_search_by(|target| target.resource.cmp(resource));
            found.is_ok_and(|index| typed[index].needs == Needs::FullOrAbsent)
        };
        let creates = |error: &mut GateError| matches!(error, GateError::NotRead { resources, .. } if resources.iter().all(may_be_new));
        if let Some(GateError::NotRead { resources, .. }) = refusal.take_if(creates).filter(|_| ran) {
            // Were it to fail, later writes to them would be reported as unread, which errs safely.
            let _ = trace.observe_with(|seen| seen.records(resources)).await;
        }
        report.refusals.extend(refusal.map(|error| Refusal { call, tool, error, ran }));
    }
}

/// The inverse of [`Reply::text`](crate::Reply::text), which most hosts' wording agrees with.
fn returned(result: &RecordedResult) -> Option<Value> {
    match &*result.text {
        text if result.is_error || reads_as_failure(text) => None,
        "Done." => Some(Value::Null),
        text => Some(as_value(text)),
    }
}

fn as_value(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn reads_as_failure(text: &str) -> bool {
    matches!(text.split(|c: char| !c.is_alphanumeric()).next(), Some("Error" | "Refused"))
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("gate", &self.gate).field("scope", &self.scope).finish_non_exhaustive()
    }
}
