//! One call's passage through the gate. Wherever it stops, even by being dropped, it leaves a row.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Span};

use super::Refusal;
use super::route::{Delivery, Purpose, Replayed, Route, start_record};
use super::sight::Sight;
use crate::arguments::recorded::Arguments;
use crate::data::declaration::{Declaration, Mode};
use crate::data::error::GateError;
use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::resource::{Resource, Version};
use crate::data::row::{End, Row, Status};
use crate::data::seen::Seen;
use crate::data::text::clip;
use crate::data::time::Seq;
use crate::gate::call::Call;
use crate::gate::locks::Held;
use crate::gate::recording::{BRIEFLY, PERSISTENTLY};
use crate::gate::runtime::rarely;
use crate::gate::trace::Trace;
use crate::gate::{Gate, runtime};
use crate::store::{Answer, Standing};

/// The most of an error, refusal or preview that a row keeps.
pub(super) const ERROR_BYTES: usize = 2048;

/// The text of a row whose call was dropped. If its status is `failed`, no write was begun.
pub(crate) const CANCELLED: &str = "its caller went away";

/// The text of a write's row that the store may have begun, although its answer was lost.
pub(crate) const NEVER_RUN: &str = "it was never run";

/// A call on its way down the path.
pub struct Attempt<'r> {
    pub(super) route: &'r Route,
    pub(super) tool: &'r Declaration,
    pub(super) record: Arc<Record>,
    /// With redacted values. The JSON moves to the record unless a rule needs it again.
    pub(super) arguments: Arguments,
    /// The store's clock from before the body.
    pub(super) at: Seq,
    pub(super) span: Span,
    pub(super) phase: Phase,
    /// Set while the body runs, and afterwards.
    pub(super) call: Option<Call>,
    rare: Option<Box<Rare>>,
    pub(super) locks: Held<'r>,
}

/// What most calls never need.
#[derive(Default)]
pub(super) struct Rare {
    /// Each target's version, from before a read's body.
    pub(super) versions: Vec<Option<Version>>,
    pub(super) aliases: Vec<(Resource, Resource)>,
    /// Resources that had been written since they were seen, in a write that did not rest on them.
    pub(super) outdated: Vec<Resource>,
    /// Rows whose holds do not stand in this call's way.
    pub(super) passes: Vec<Id>,
    /// The earlier attempts that this one is a retry of.
    pub(super) joined: Vec<Row>,
    /// Whether it is identical to the last of those, and so has its grounds.
    pub(super) inherits: bool,
    pub(super) consulted: Vec<Id>,
    /// What the `sees` hook said, until it is resolved into `sight`.
    pub(super) seen: Option<Seen>,
    pub(super) sight: Option<Sight>,
    pub(super) warning: Option<&'static str>,
    pub(super) replayed: Replayed,
}

/// What must be put on record if the call is dropped now.
pub(super) enum Phase {
    Judging,
    Beginning(Answer<Standing>),
    Running,
    Ending(Box<End>),
    Done,
}

impl<'r> Attempt<'r> {
    pub(super) fn new(route: &'r Route) -> Self {
        let (tool, live) = (&route.tool().declaration, route.purpose.runs_body());
        let record = Arc::new(Record {
            kind: tool.kind,
            reversible: tool.reversible == Some(true),
            ..start_record(&route.trace, tool.name.clone(), route.number, route.turn, &route.purpose)
        });
        let traced = live && Level::INFO <= LevelFilter::current();
        Self {
            route,
            tool,
            span: if traced { span(route, &record) } else { Span::none() },
            record,
            arguments: Arguments::default(),
            at: Seq(0),
            phase: if live { Phase::Judging } else { Phase::Done },
            call: None,
            rare: None,
            locks: route.trace.gate().0.locks.none(),
        }
    }

    pub(super) fn trace(&self) -> &'r Trace {
        &self.route.trace
    }

    pub(super) fn gate(&self) -> &'r Gate {
        self.route.trace.gate()
    }

    pub(super) fn name(&self) -> String {
        self.tool.name.to_string()
    }

    /// The arguments as JSON, redacted values and all.
    pub(super) fn whole_arguments(&self) -> &str {
        if self.arguments.json.is_empty() { &self.record.arguments } else { &self.arguments.json }
    }

    pub(super) fn edit(&mut self) -> &mut Record {
        Arc::make_mut(&mut self.record)
    }

    #[cold]
    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    /// One of the lists in [`Rare`], without allocating it.
    pub(super) fn list<T>(&self, pick: impl Fn(&Rare) -> &Vec<T>) -> &[T] {
        self.rare.as_deref().map_or(&[], |rare| pick(rare))
    }

    /// One of the options in [`Rare`], likewise.
    pub(super) fn option<T>(&self, pick: impl Fn(&Rare) -> &Option<T>) -> Option<&T> {
        pick(self.rare.as_deref()?).as_ref()
    }

    pub(super) fn inherited(&self) -> Option<&Row> {
        self.rare.as_deref().filter(|rare| rare.inherits)?.joined.last()
    }

    pub(super) fn is_replay(&self) -> bool {
        matches!(self.route.purpose, Purpose::Replay(_))
    }

    pub(super) fn scrub(&self, text: String) -> String {
        self.trace().inner.secrets.scrub(text)
    }

    /// The call as a hook sees it. Tools that the hook calls may only read.
    pub(super) fn for_hook(&self) -> Call {
        Call::new(self.trace().clone(), self.record.clone(), self.route.turn, false)
            .with_aliases(self.list(|rare| &rare.aliases))
    }

    #[cold]
    pub(super) fn unavailable(&self, cause: &str) -> Refusal {
        GateError::Unavailable { tool: self.name(), cause: cause.into() }.into()
    }

    /// Refuses, unless this is replay, which notes the first refusal and follows the recording.
    #[cold]
    pub(super) fn object(&mut self, error: Refusal) -> Result<(), Refusal> {
        if !self.is_replay() {
            return Err(error);
        }
        self.rare().replayed.refusal.get_or_insert(*error);
        self.edit().warning = Some("replayed".into());
        Ok(())
    }

    /// [`object`](Self::object), for the steps that warn mode lets pass.
    #[cold]
    pub(super) fn object_or_warn(&mut self, error: Refusal) -> Result<(), Refusal> {
        if self.route.tool().mode != Mode::Warn || self.is_replay() {
            return self.object(error);
        }
        self.rare().warning = Some(error.code());
        self.edit().warning = Some(error.code().into());
        Ok(())
    }

    pub(super) fn count_warning(&self) {
        if let Some(&code) = self.option(|rare| &rare.warning) {
            rarely(|| {
                let _span = self.span.enter();
                self.gate().0.counters.warned(self.route.index, code);
                tracing::warn!(gen_ai.tool.name = %self.tool.name, readfirst.warning = code, "would be refused");
            });
        }
    }

    #[cold]
    pub(super) fn refuse_unparsed(mut self, text: &str, error: Refusal) -> Delivery {
        let readable =
            self.tool.redacted.is_empty() && !self.trace().inner.secrets.any() && text.len() <= ERROR_BYTES;
        let object = readable.then(|| serde_json::from_str::<serde_json::Map<_, _>>(text).ok()).flatten();
        self.edit().arguments =
            object.map_or_else(|| "null".into(), |object| serde_json::Value::from(object).to_string());
        self.refuse(error, None)
    }

    /// Records that the body was not run. `noted` is a code for the row in place of the error's own.
    #[cold]
    pub(super) fn refuse(&mut self, error: Refusal, noted: Option<&'static str>) -> Delivery {
        if self.is_replay() {
            self.rare().replayed.refusal.get_or_insert(*error);
            return self.replayed();
        }
        if self.route.purpose.runs_body() {
            self.phase = Phase::Done;
            self.ensure_arguments();
            self.span.record("error.type", error.code());
            let refused = Refused {
                trace: self.trace(),
                index: Some(self.route.index),
                turn: self.route.turn,
                error: &error,
            };
            self.span.in_scope(|| refused.log(self.record.clone(), noted));
        }
        Delivery::Refusal(error)
    }

    #[cold]
    pub(super) fn replayed(&mut self) -> Delivery {
        self.rare().replayed.targets = self.record.targets.to_vec();
        Delivery::Replayed(Box::new(std::mem::take(&mut self.rare().replayed)))
    }

    fn ensure_arguments(&mut self) {
        if self.record.arguments.is_empty() {
            self.edit().arguments = "null".into();
        }
    }

    pub(super) fn end(&self, status: Status, text: &str) -> End {
        End::new(status, self.gate().now(), clip(text, ERROR_BYTES).into_owned())
    }

    pub(super) fn stop_lending(&self) {
        if let Some(call) = &self.call {
            call.0.lends.store(false, Ordering::Release);
        }
    }
}

impl Drop for Attempt<'_> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::Done) {
            self.record_interruption();
        }
    }
}

impl Attempt<'_> {
    #[cold]
    fn record_interruption(&mut self) {
        match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Done => {}
            Phase::Running if self.tool.kind.writes() => {
                self.stop_lending();
                self.gate().record_end(
                    self.record.clone(),
                    self.end(Status::Unknown, CANCELLED),
                    PERSISTENTLY,
                );
            }
            Phase::Judging | Phase::Running => {
                self.ensure_arguments();
                self.gate().0.store.log(Row::ended(self.record.clone(), self.end(Status::Failed, CANCELLED)));
            }
            Phase::Beginning(answer) => {
                let (gate, record, end) =
                    (self.gate().clone(), self.record.clone(), self.end(Status::Failed, CANCELLED));
                self.gate().in_background(runtime::own(), async move {
                    match answer.await {
                        Ok(Standing::Clear { .. }) => gate.record_end(record, end, PERSISTENTLY),
                        Ok(_) => gate.0.store.log(Row::ended(record, end)),
                        Err(_) => gate.record_end(record, end, BRIEFLY),
                    }
                });
            }
            Phase::Ending(end) => self.gate().record_end(self.record.clone(), *end, PERSISTENTLY),
        }
    }
}

#[cold]
fn span(route: &Route, record: &Record) -> Span {
    tracing::info_span!(
        "execute_tool",
        otel.name = format_args!("execute_tool {}", record.tool),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = record.tool.as_str(),
        gen_ai.tool.call.id = route.sent.as_ref().and_then(|call| call.id()),
        readfirst.call.id = %record.id,
        readfirst.trace.id = %record.origin.trace,
        readfirst.status = Empty,
        "error.type" = Empty,
    )
}

/// A refusal, on its way to the audit, the statistics and the log.
pub(super) struct Refused<'a> {
    pub(super) trace: &'a Trace,
    pub(super) index: Option<usize>,
    pub(super) turn: u64,
    pub(super) error: &'a GateError,
}

impl Refused<'_> {
    pub(super) fn log(&self, record: Arc<Record>, noted: Option<&'static str>) {
        let (gate, code) = (self.trace.gate(), self.error.code());
        let (status, plan, text) = match self.error {
            GateError::Shadowed { preview, .. } => {
                (Status::Shadowed, None, serde_json::json!(preview).to_string())
            }
            GateError::ApprovalRequired { plan, .. } => (Status::Held, Some(*plan), self.error.to_string()),
            _ => (Status::Refused, None, clip(&self.error.to_string(), ERROR_BYTES).into_owned()),
        };
        if status == Status::Refused {
            gate.0.counters.refused(self.index, code);
            tracing::warn!(gen_ai.tool.name = ?record.tool, readfirst.call.id = %record.id, readfirst.refusal = code, "refused");
        }
        if let Some(limit) =
            gate.0.settings.halt_after.filter(|_| self.error.is_correctable() && record.within.is_none())
        {
            self.trace.inner.strikes.refused(&record.tool, self.error, self.turn, limit);
        }
        let end =
            End { code: Some(noted.unwrap_or(code).into()), plan, ..End::new(status, gate.now(), text) };
        gate.0.store.log(Row::ended(record, end));
    }
}
