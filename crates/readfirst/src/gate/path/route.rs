//! Steps 1 and 2: finding the trace and the tool, and parsing the arguments.

use std::any::{Any, TypeId};
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::Refusal;
use super::attempt::{Attempt, Refused};
use super::hold::Rehearsed;
use crate::arguments::parse::Parser;
use crate::data::error::GateError;
use crate::data::message::{Content, ToolCall};
use crate::data::record::{Record, Target};
use crate::data::resource::Resource;
use crate::data::text::clip;
use crate::gate::current::guarded_sync;
use crate::gate::registry::Registered;
use crate::gate::runtime::rarely;
use crate::gate::trace::Trace;

/// A call that has found its trace and its tool.
pub struct Route {
    pub(crate) trace: Trace,
    pub(crate) index: usize,
    pub(crate) number: u64,
    pub(crate) turn: u64,
    pub(crate) purpose: Purpose,
    /// What a model sent. A direct call has typed arguments instead.
    pub(crate) sent: Option<ToolCall>,
}

/// Why a call is going down the path.
#[derive(Debug, Clone)]
pub(crate) enum Purpose {
    Run,
    /// It is this step of an approved plan, counting from 1.
    Step(u32),
    /// Only to be judged. It leaves no trace of itself.
    Rehearse(Arc<Rehearsal>),
    /// It was made long ago. If it succeeded then, this is its result as JSON.
    Replay(Option<Arc<str>>),
}

#[derive(Debug, Clone)]
pub(crate) struct Rehearsal {
    pub(crate) stage: Stage,
    /// What earlier steps of the same plan will have created.
    pub(crate) created: BTreeSet<Resource>,
    /// The tools of those earlier steps.
    pub(crate) preceded_by: BTreeSet<SmolStr>,
}

impl Rehearsal {
    pub(crate) fn new(stage: Stage) -> Self {
        Self { stage, created: BTreeSet::new(), preceded_by: BTreeSet::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Would this read pass, if it were offered as a remedy?
    Remedy,
    /// May this be a step of a plan? Authority to write is the applier's to have.
    Propose,
    /// Would this step of an approved plan pass now?
    Apply,
}

/// What replay found out about one call.
#[derive(Debug, Default)]
pub(crate) struct Replayed {
    pub(crate) refusal: Option<GateError>,
    /// The hooks that could not be run.
    pub(crate) unevaluated: Vec<&'static str>,
    pub(crate) targets: Vec<Target>,
}

impl Purpose {
    pub(crate) fn runs_body(&self) -> bool {
        matches!(self, Self::Run | Self::Step(_))
    }

    pub(super) fn rehearsal(&self) -> Option<&Rehearsal> {
        match self {
            Self::Rehearse(rehearsal) => Some(rehearsal),
            _ => None,
        }
    }

    pub(super) fn is(&self, stage: Stage) -> bool {
        self.rehearsal().is_some_and(|rehearsal| rehearsal.stage == stage)
    }

    /// Whether a person has approved it, so that what was settled at proposal is not asked again.
    pub(super) fn is_approved(&self) -> bool {
        matches!(self, Self::Step(_)) || self.is(Stage::Apply)
    }
}

/// How a call ended, with the tool's own types left behind.
#[expect(private_interfaces, reason = "generated code only passes a delivery along")]
pub enum Delivery {
    /// The result, as JSON.
    Result(String),
    /// The tool's own error.
    Failure(String),
    Refusal(Refusal),
    Rehearsed(Box<Rehearsed>),
    Replayed(Box<Replayed>),
}

impl Delivery {
    pub(crate) fn into_content(self, writes: bool) -> Content {
        match self {
            Self::Result(json) => Content::result(json, writes),
            other => rarely(|| match other {
                Self::Failure(error) => Content::failure(&error),
                Self::Refusal(error) => Content::refusal(*error),
                _ => Content::failure("the tool was not run"),
            }),
        }
    }
}

impl Route {
    /// The route of a `#[tool]` function that was called as a function.
    pub fn direct(function: TypeId, name: &str) -> Result<Self, Refusal> {
        let trace = Trace::current().ok_or_else(|| rarely(|| GateError::NoTrace { tool: name.into() }))?;
        let number = trace.reserve(1);
        let turn = trace.turn_of(number);
        let index = trace.gate().0.registry.function(function);
        let index = trace.take_call(name, index, number, turn, &Purpose::Run)?;
        Ok(Self { trace, index, number, turn, purpose: Purpose::Run, sent: None })
    }

    /// Parses what the model sent, or records the refusal and returns it.
    pub fn parse<'r, A: Deserialize<'r>>(&'r self) -> Result<A, Delivery> {
        self.parse_with(|parser, text| parser.typed(text))
    }

    pub(crate) fn parse_untyped(&self) -> Result<Value, Delivery> {
        self.parse_with(|parser, text| parser.untyped(text))
    }

    fn parse_with<'r, A>(
        &'r self,
        parse: impl FnOnce(&Parser<'_>, &'r str) -> Result<A, Refusal>,
    ) -> Result<A, Delivery> {
        let tool = self.tool();
        let max_bytes = self.trace.gate().0.settings.max_argument_bytes;
        let parser = Parser { tool: &tool.declaration, open: tool.open_schema, max_bytes };
        let text = self.sent.as_ref().map_or("", ToolCall::arguments);
        let refusal = match guarded_sync(|| parse(&parser, text)) {
            Ok(Ok(arguments)) => return Ok(arguments),
            Ok(Err(refusal)) => refusal,
            Err(panic) => parser.invalid(None, panic.into()),
        };
        Err(self.attempt().refuse_unparsed(text, refusal))
    }

    /// The trace's or the gate's state that `pick` accepts. Replay has none.
    pub fn state<S: ?Sized>(&self, pick: fn(&dyn Any) -> Option<&S>) -> Option<&S> {
        self.trace.state(pick).filter(|_| self.has_state())
    }

    /// Starts the record of this call.
    #[inline]
    pub fn attempt(&self) -> Attempt<'_> {
        Attempt::new(self)
    }

    pub(crate) fn has_state(&self) -> bool {
        !matches!(self.purpose, Purpose::Replay(_))
    }

    pub(crate) fn tool(&self) -> &Registered {
        &self.trace.gate().0.registry.tools[self.index]
    }
}

impl Trace {
    /// Step 1. `index` is the tool's place in the registry, if it has one.
    #[inline]
    pub(crate) fn take_call(
        &self,
        name: &str,
        index: Option<usize>,
        number: u64,
        turn: u64,
        purpose: &Purpose,
    ) -> Result<usize, Refusal> {
        if purpose.runs_body() {
            self.gate().0.counters.called(index, self.call_id(number));
        }
        index.filter(|_| !self.is_halted()).ok_or_else(|| self.turn_away(name, index, number, turn, purpose))
    }

    #[cold]
    fn turn_away(
        &self,
        name: &str,
        index: Option<usize>,
        number: u64,
        turn: u64,
        purpose: &Purpose,
    ) -> Refusal {
        let (name, tools) = (clip(name, 80), &self.gate().0.registry.tools);
        let error = self.inner.strikes.check().err().unwrap_or_else(|| GateError::UnknownTool {
            tool: name.to_string(),
            available: self.callable().map(|(_, tool)| tool.spec.name.clone()).collect(),
        });
        if purpose.runs_body() {
            // The arguments are left out: with no declaration, nothing says which of them are secret.
            let mut record = start_record(self, name.as_ref().into(), number, turn, purpose);
            record.kind = index.map(|index| tools[index].declaration.kind).unwrap_or_default();
            record.arguments = "null".into();
            Refused { trace: self, index, turn, error: &error }.log(Arc::new(record), None);
        }
        error.into()
    }
}

#[inline(always)]
pub(super) fn start_record(
    trace: &Trace,
    tool: SmolStr,
    number: u64,
    turn: u64,
    purpose: &Purpose,
) -> Record {
    let caller = trace.own_callers().next().map(|call| &call.0.record);
    let model_turn = caller.map_or(turn, |caller| caller.turn);
    let mut record =
        Record::new(trace.call_id(number), trace.inner.origin.clone(), tool, model_turn, trace.gate().now());
    record.within = caller.map(|caller| caller.id);
    if let Purpose::Step(step) = purpose {
        record.step = Some(*step);
    }
    record
}
