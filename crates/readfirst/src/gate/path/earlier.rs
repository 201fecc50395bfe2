//! Step 6: an earlier write holds something that this one claims.

use std::time::{Duration, Instant};

use super::Refusal;
use super::attempt::Attempt;
use super::route::{Delivery, Stage};
use crate::data::declaration::Mode;
use crate::data::error::GateError;
use crate::data::query::Query;
use crate::data::record::Record;
use crate::data::row::{Finding, Row, Status};
use crate::data::text::clip;
use crate::gate::runtime;
use crate::ledger::history::EarlierCall;
use crate::rules::earlier::{Reckoning, reckon};
use crate::store::{Event, Standing};

impl Attempt<'_> {
    /// Clears the way for another try, or ends the call: with a refusal, or with the earlier result.
    pub(super) async fn reckon_with(&mut self, mut earlier: Row) -> Result<Option<Delivery>, Refusal> {
        let mut reckoning = reckon(self.tool, &self.record, &earlier);
        if !self.route.purpose.runs_body() {
            if self.is_replay() && reckoning == Reckoning::Duplicate {
                self.object(duplicate(&earlier))?;
            }
            // Better now than halfway through the plan. A reversible hold may yet be lifted.
            let in_the_way = reckoning == Reckoning::Unsettled && !earlier.reversible;
            if self.route.purpose.is(Stage::Apply) && in_the_way && !self.reconcile(&earlier).await? {
                return Err(self.outcome_unknown(&earlier));
            }
            self.rare().passes.push(earlier.id);
            return Ok(None);
        }
        if matches!(reckoning, Reckoning::Unsettled | Reckoning::Repeat) && self.reconcile(&earlier).await? {
            let query = Query::new().all_tenants().id(earlier.id);
            let Some(settled) = self.gate().audit(query).await?.pop() else { return Ok(None) };
            earlier = settled;
            reckoning = reckon(self.tool, &self.record, &earlier);
        }
        match reckoning {
            Reckoning::Wait => self.wait_for(&earlier).await?,
            Reckoning::Conflict => return Err(GateError::IdempotencyConflict { call: earlier.id }.into()),
            Reckoning::Unsettled => self.lift(&earlier).await?,
            Reckoning::Repeat => self.join(earlier, true),
            Reckoning::Resume { identical } => self.join(earlier, identical),
            Reckoning::Duplicate => {
                self.collect(&earlier).await?;
                return Err(duplicate(&earlier));
            }
            Reckoning::SameResult => {
                self.collect(&earlier).await?;
                self.refuse(duplicate(&earlier), None);
                return Ok(Some(Delivery::Result(result_json(&earlier))));
            }
            Reckoning::Awaited => self.rare().passes.push(earlier.id),
            Reckoning::Unrelated => {
                self.release(&earlier).await?;
                self.rare().passes.push(earlier.id);
            }
        }
        Ok(None)
    }

    async fn reconcile(&self, earlier: &Row) -> Result<bool, Refusal> {
        Ok(self.gate().reconcile_row(earlier, Some((self.trace(), &self.record))).await?)
    }

    fn outcome_unknown(&self, earlier: &Row) -> Refusal {
        Box::new(GateError::OutcomeUnknown {
            tool: earlier.tool.to_string(),
            call: earlier.id,
            cause: earlier.end.as_ref().map(|end| clip(&end.text, 200).into_owned()).unwrap_or_default(),
            advice: self.advice(earlier),
        })
    }

    /// The model is told that `earlier` happened, so it counts as one of the trace's calls.
    async fn collect(&self, earlier: &Row) -> Result<(), Refusal> {
        self.release(earlier).await?;
        let (mut ledger, stamp) = (self.trace().ledger(), self.trace().stamp());
        if ledger.is_abandoned(self.record.id) {
            return Ok(());
        }
        if self.route.tool().is_precondition {
            ledger.note_success(&earlier.tool, stamp);
        }
        if self.gate().0.registry.keeps_results {
            ledger.history.recall(EarlierCall::of(earlier, result_json(earlier)), stamp);
        }
        Ok(())
    }

    async fn release(&self, earlier: &Row) -> Result<(), Refusal> {
        if earlier.holding {
            self.gate().0.store.amend(&earlier.record, Event::Released).await?;
        }
        Ok(())
    }

    fn join(&mut self, first: Row, identical: bool) {
        self.edit().key = first.key;
        let rare = self.rare();
        rare.passes.push(first.id);
        rare.joined.push(first);
        rare.inherits = identical;
    }

    /// This retry has taken over from the attempts that it joined. If it has a `result`, that
    /// settles those that were unknown. What the store fails to take stays held, which is safe.
    pub(super) async fn close_joined(&self, result: Option<&str>) {
        for first in self.list(|rare| &rare.joined) {
            if first.status == Status::Unknown {
                let Some(json) = result else { continue };
                let result = serde_json::from_str(json).unwrap_or_else(|_| json.into());
                let finding = Finding::Happened(self.trace().inner.secrets.scrub_value(result));
                if self.gate().record_finding(first, finding, "(retry)").await.is_err() {
                    continue;
                }
            }
            // Its hold has kept other writes out, so the trace's view follows the settlement too.
            if let Ok(Some(at)) = self.gate().0.store.amend(&first.record, Event::Released).await {
                self.record
                    .changed()
                    .for_each(|resource| self.trace().ledger().follow(resource, self.record.id, at));
            }
        }
    }

    /// Another process has no lock here to hand over, so the store is polled.
    async fn wait_for(&mut self, earlier: &Row) -> Result<(), Refusal> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
        while started.elapsed() < self.gate().0.settings.lock_wait {
            runtime::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(50));
            match self.probe().await? {
                Standing::Held(row) if row.id == earlier.id && row.status == Status::Attempting => {}
                _ => return Ok(()),
            }
        }
        Err(self.busy(self.record.resources().find(|name| earlier.resources().any(|held| held == *name))))
    }

    /// Lifts the hold of a reversible write if the model has since looked at what it would have changed.
    async fn lift(&mut self, earlier: &Row) -> Result<(), Refusal> {
        let since = earlier.stopped() + self.gate().0.settings.grace;
        let record = self.record.clone();
        let shared: Vec<_> =
            record.resources().filter(|name| earlier.changed().any(|held| held == *name)).collect();
        let liftable = earlier.reversible && earlier.holding && !shared.is_empty();
        let looked = |resource| {
            let ledger = self.trace().ledger();
            ledger
                .knowledge(resource, self.route.turn)
                .view
                .is_some_and(|view| view.parts.iter().any(|part| part.read_at >= since))
        };
        if !liftable || !shared.iter().copied().all(looked) {
            return Err(self.outcome_unknown(earlier));
        }
        if self.route.tool().mode == Mode::Shadow {
            self.rare().passes.push(earlier.id);
            return Ok(());
        }
        // The hold kept every other write out, so nothing but the release comes after those reads.
        if let Some(at) = self.gate().0.store.amend(&earlier.record, Event::Released).await? {
            shared.into_iter().for_each(|resource| self.trace().ledger().redate(resource, since, at));
        }
        Ok(())
    }

    /// What the model can do about the unknown write `record`.
    pub(super) fn advice(&self, record: &Record) -> &'static str {
        let registry = &self.gate().0.registry;
        match registry.named(&record.tool).map(|tool| &registry.tools[tool]) {
            Some(tool) if tool.declaration.idempotent => {
                "It is safe to repeat that call with exactly the same arguments."
            }
            Some(tool) if tool.runner.reconcile.is_some() => {
                "Wait a little and make the same call again: it will not be done twice."
            }
            _ if record.reversible && record.lane.is_none() => {
                "Wait a little, read what it would have changed, and go on from there."
            }
            _ => "Do not try it again or work around it; tell the user that someone must check.",
        }
    }
}

/// A row may keep only the start of a result, which is then given as a string.
fn result_json(earlier: &Row) -> String {
    let is_json = |json: &String| serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok();
    earlier.result().filter(is_json).unwrap_or_else(|| serde_json::json!(earlier.result()).to_string())
}

fn duplicate(earlier: &Row) -> Refusal {
    let result = clip(&earlier.result().unwrap_or_default(), 2000).into_owned();
    GateError::Duplicate { tool: earlier.tool.to_string(), call: earlier.id, result }.into()
}
