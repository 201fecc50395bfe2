//! What the host tells a trace about the model's context.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::showing::Showing;
use super::trace::Trace;
use crate::data::declaration::Kind;
use crate::data::error::GateError;
use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::resource::Resource;
use crate::data::row::{End, Row, Status};
use crate::data::seen::{Extent, Seen};
use crate::data::time::Seq;
use crate::ledger::history::{EarlierCall, USER};

/// The tool name in the row of something that the host showed.
pub(crate) const OBSERVE: &str = "(observe)";

/// The tool name in the row of something that the host removed. Its arguments have one of
/// `resource`, `calls` and `all`.
pub(crate) const FORGET: &str = "(forget)";

impl Trace {
    /// Records that the host has put all of `resource`, as it is now, in front of the model: an
    /// attachment, or a record in the prompt. Returns the id of the row that says so.
    ///
    /// Call it before fetching the content. A change in between then makes the read stale, where
    /// the other order would hide it.
    ///
    /// # Errors
    /// If the resource's type rejects it, or the store cannot be reached.
    pub async fn observe(&self, resource: impl Into<Resource>) -> Result<Id, GateError> {
        let resource = resource.into();
        self.observe_with(|seen| _ = seen.record(resource)).await
    }

    /// [`observe`](Self::observe), for pages, known versions, values for checks, or several resources.
    ///
    /// ```
    /// # async fn attach(trace: readfirst::Trace) -> Result<(), readfirst::GateError> {
    /// trace.observe_with(|seen| {
    ///     seen.record("doc:handbook").lines(0..40, 900).version("etag-7");
    /// }).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for `observe`.
    pub async fn observe_with(&self, describe: impl FnOnce(&mut Seen)) -> Result<Id, GateError> {
        let mut seen = Seen::default();
        describe(&mut seen);
        let trace = self.here();
        let at = trace.gate().0.store.clock().await?;
        let mut showings = Vec::new();
        for (resource, sighting) in
            seen.others.into_iter().filter(|(_, sighting)| sighting.extent != Extent::Nothing)
        {
            showings.push(
                trace.resolve(&resource, sighting, at).await.map_err(|problem| invalid(OBSERVE, problem))?,
            );
        }
        if showings.iter().any(Showing::is_partial) {
            trace.find_additions(&mut showings).await;
        }
        let changed = trace.changed_without_value(&showings).await?;
        let record = trace.log_host(OBSERVE, &json!({}), &showings);
        let (mut ledger, stamp) = (trace.ledger(), trace.stamp());
        ledger.history.retract(&changed);
        showings.iter().for_each(|showing| showing.enter(&mut ledger, &record, None, record.turn, stamp));
        for Showing { resource, sighting, .. } in showings {
            if let Some(value) = sighting.value.filter(|_| trace.gate().0.registry.keeps_results) {
                ledger.history.push(from_host(record.id, OBSERVE, value, vec![(resource, None)]), stamp);
            }
        }
        Ok(record.id)
    }

    /// The resources whose value a check would get from a result that these showings have overtaken.
    async fn changed_without_value(&self, showings: &[Showing]) -> Result<Vec<Resource>, GateError> {
        let valued = |showing: &&Showing| self.ledger().history.has_value(&showing.resource);
        let bare: Vec<_> =
            showings.iter().filter(|showing| showing.sighting.value.is_none()).filter(valued).collect();
        if bare.is_empty() {
            return Ok(Vec::new());
        }
        let resources: Vec<_> = bare.iter().map(|showing| showing.resource.clone()).collect();
        let written = self.gate().0.store.written(self.scope().tenant_name(), &resources).await?;
        let ledger = self.ledger();
        let changed = |(showing, written): &(&Showing, Seq)| {
            ledger.latest(&showing.resource).is_none_or(|view| {
                view.at < Some(*written) || view.is_outdated(showing.sighting.version.as_ref())
            })
        };
        Ok(bare
            .into_iter()
            .zip(written)
            .filter(changed)
            .map(|(showing, _)| showing.resource.clone())
            .collect())
    }

    /// Records what the user said, so that `#[cited]` values may come from it. It is not a read of
    /// any resource that it names.
    pub fn user_said(&self, words: &str) {
        if self.gate().0.registry.keeps_results {
            let said =
                from_host(self.call_id(self.reserve(1)), USER, Value::from(words).to_string(), Vec::new());
            self.ledger().history.push(said, 0);
        }
    }

    /// Records that every result that showed `resource` has left the model's context.
    ///
    /// # Errors
    /// If the resource's type rejects it.
    pub async fn forget(&self, resource: impl Into<Resource>) -> Result<(), GateError> {
        let resource = resource.into();
        self.each_ledger(|ledger| ledger.forget(&resource));
        let resource = self.canonical(&resource).await.map_err(|problem| invalid(FORGET, problem))?;
        self.each_ledger(|ledger| ledger.forget(&resource));
        self.log_host(FORGET, &json!({"resource": resource}), &[]);
        Ok(())
    }

    /// Records that compaction dropped the replies with these [`call_id`](crate::Reply::call_id)s.
    /// A resource still counts as read if a reply that was kept shows it.
    pub fn forget_calls(&self, calls: impl IntoIterator<Item = Id>) {
        let calls: HashSet<_> = calls.into_iter().collect();
        self.each_ledger(|ledger| ledger.forget_calls(|call| calls.contains(&call)));
        self.log_host(FORGET, &json!({"calls": calls}), &[]);
    }

    /// Records that the whole context was replaced, as by a summary.
    pub fn forget_all(&self) {
        self.each_ledger(|ledger| ledger.forget_calls(|_| true));
        self.log_host(FORGET, &json!({"all": true}), &[]);
    }

    fn log_host(&self, tool: &str, arguments: &Value, showings: &[Showing]) -> Arc<Record> {
        let (number, now) = (self.reserve(1), self.gate().now());
        let mut record = Record::new(
            self.call_id(number),
            self.inner.origin.clone(),
            tool.into(),
            self.turn_of(number),
            now,
        );
        record.within = self.own_callers().next().map(|call| call.id()).filter(|_| tool != FORGET);
        record.arguments = arguments.to_string();
        let record = Arc::new(record);
        let end = End {
            shown: showings.iter().map(Showing::row).collect(),
            ..End::new(Status::Succeeded, now, String::new())
        };
        self.gate().0.store.log(Row::ended(record.clone(), end));
        record
    }
}

fn from_host(
    id: Id,
    tool: &str,
    result: String,
    values: Vec<(Resource, Option<String>)>,
) -> Arc<EarlierCall> {
    Arc::new(EarlierCall {
        id,
        tool: tool.into(),
        kind: Kind::Read,
        arguments: "{}".into(),
        result,
        values,
        aliases: Vec::new(),
    })
}

fn invalid(tool: &str, problem: String) -> GateError {
    GateError::InvalidResource { tool: tool.into(), problem }
}
