//! Step 11, the untyped half: the row and the ledger take the outcome.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::attempt::{Attempt, Phase};
use super::route::{Delivery, Purpose};
use crate::data::Map;
use crate::data::declaration::Outcome;
use crate::data::error::GateError;
use crate::data::record::{Source, Target};
use crate::data::resource::Version;
use crate::data::row::{End, Finding, Row, Status};
use crate::data::seen::{Extent, Seen, Sighting};
use crate::data::text::clip;
use crate::data::time::Seq;
use crate::gate::showing::{Showing, Showings};
use crate::ledger::Ledger;
use crate::ledger::history::EarlierCall;
use crate::ledger::view::{Part, View};
use crate::rules::earlier::HOST_KEY;
use crate::store::Event;

/// The most of a result that a row keeps.
pub(super) const SUMMARY_BYTES: usize = 256;

/// How the body ended.
pub(super) enum Report {
    /// With its result as JSON or the reason that it has none, and what it showed if that is known.
    Succeeded {
        json: Result<String, String>,
        seen: Option<Seen>,
    },
    Failed {
        text: String,
        outcome: Outcome,
    },
    /// It stopped without returning.
    Lost(&'static str),
    /// It was never entered.
    Withheld(GateError),
}

impl Attempt<'_> {
    pub(super) async fn finish(&mut self, report: Report) -> Delivery {
        let delivery = match report {
            Report::Succeeded { json: Ok(json), seen } => self.finish_success(json, seen).await,
            Report::Succeeded { json: Err(problem), .. } if self.tool.kind.writes() => {
                let note = self.scrub(format!("Done, but its result cannot be shown: {problem}"));
                self.finish_success(serde_json::Value::from(note).to_string(), None).await
            }
            report => Box::pin(self.finish_failure(report)).await,
        };
        if self.is_replay() { self.replayed() } else { delivery }
    }

    async fn finish_success(&mut self, json: String, seen: Option<Seen>) -> Delivery {
        let (gate, writes) = (self.gate(), self.tool.kind.writes());
        let Seen { own, others } = seen.unwrap_or_else(|| {
            let mut seen = Seen::default();
            seen.own().nothing();
            seen
        });
        if writes && (!others.is_empty() || !gate.0.types.is_empty()) && self.route.purpose.runs_body() {
            // The caller may go away during the look-ups below, and the outcome is known already.
            self.phase = Phase::Ending(End::new(Status::Succeeded, gate.now(), self.summary(&json)));
        }
        let mut showings = Showings::new();
        if !others.is_empty() {
            showings = Box::pin(self.resolve_all(others)).await;
        }
        // The versions that a write leaves behind, taken while it still holds its resources.
        let mut versions = Vec::new();
        if !writes {
            if showings.iter().any(|showing| !self.trace().scope().may_read(&showing.resource)) {
                let reason = "its result holds records that this user may not read".into();
                return self.refuse(GateError::OutOfScope { tool: self.name(), reason }, None);
            }
            self.show_own(own.as_ref(), &mut showings);
        } else if own.is_some() || !showings.is_empty() || !gate.0.types.is_empty() {
            versions = Box::pin(self.versions_after(own.as_ref(), &showings)).await;
        }
        showings.retain(|showing| showing.sighting.extent != Extent::Nothing);
        if showings.iter().any(Showing::is_partial) {
            Box::pin(self.trace().find_additions(&mut showings)).await;
        }

        let now = gate.now();
        let wrote = self
            .record(|attempt| {
                let mut end = End::new(Status::Succeeded, now, attempt.summary(&json));
                showings.iter().for_each(|showing| end.shown.push(showing.row()));
                end
            })
            .await;
        self.enter(&json, &mut showings, own, wrote, &versions);
        if !self.list(|rare| &rare.joined).is_empty() {
            Box::pin(self.close_joined(Some(&json))).await;
        }
        if gate.0.settings.halt_after.is_some() {
            self.trace().inner.strikes.succeeded(&self.tool.name);
        }
        Delivery::Result(json)
    }

    fn summary(&self, json: &str) -> String {
        let keyed = self.record.once.as_ref().is_some_and(|once| once.as_str().starts_with(HOST_KEY));
        let limit = if keyed { usize::MAX } else { SUMMARY_BYTES };
        match &self.trace().inner.secrets {
            secrets if secrets.any() => clip(&secrets.scrub_json(json.to_owned()), limit).into_owned(),
            _ => clip(json, limit).into_owned(),
        }
    }

    /// A resource that cannot be resolved is simply not seen.
    async fn resolve_all(&mut self, sightings: Vec<(crate::data::resource::Resource, Sighting)>) -> Showings {
        let mut showings = Showings::with_capacity(sightings.len());
        for (resource, sighting) in sightings {
            if let Ok(showing) = self.trace().resolve(&resource, sighting, self.at).await {
                if showing.resource != resource {
                    self.rare().aliases.push((resource, showing.resource.clone()));
                }
                showings.push(showing);
            }
        }
        showings
    }

    /// A read shows its own resources, at the versions that they had before its body.
    fn show_own(&self, own: Option<&Sighting>, showings: &mut Showings) {
        let targets = &self.record.targets;
        let before = |index: usize| self.list(|rare| &rare.versions).get(index).cloned().flatten();
        let mut described = smallvec::SmallVec::<[bool; 16]>::from_elem(false, targets.len());
        for showing in showings.iter_mut() {
            if let Ok(index) = targets.binary_search_by(|target| target.resource.cmp(&showing.resource)) {
                showing.sighting.version = before(index).or(showing.sighting.version.take());
                described[index] = true;
            }
        }
        for (index, target) in targets.iter().enumerate().filter(|(index, _)| !described[*index]) {
            let mut sighting = own.cloned().unwrap_or_default();
            sighting.version = before(index).or(sighting.version);
            showings.push(Showing::new(target.resource.clone(), sighting, self.at));
        }
    }

    async fn versions_after(&self, own: Option<&Sighting>, showings: &Showings) -> Vec<Option<Version>> {
        let mut versions = Vec::with_capacity(self.record.targets.len());
        let sightings: Map<_, _> =
            showings.iter().rev().map(|showing| (&showing.resource, &showing.sighting)).collect();
        for Target { resource, changes, .. } in &self.record.targets {
            let described = sightings.get(resource).copied();
            let left = || self.call.as_ref()?.version_left(resource);
            versions.push(match left().or_else(|| described.or(own)?.version.clone()) {
                None if *changes => self.trace().version(resource).await.unwrap_or_default(),
                told => told,
            });
        }
        versions
    }

    /// Hands the end to the store, and returns a write's place in the sequence. If the store fails,
    /// the caller still gets the result, and dropping the attempt leaves the rest to the background.
    ///
    /// The end is made a second time, to keep, only if the store does not answer at once.
    async fn record(&mut self, make_end: impl Fn(&Self) -> End) -> Option<Seq> {
        let (store, end) = (&self.gate().0.store, make_end(self));
        self.span.record("readfirst.status", end.status.as_str());
        if !self.tool.kind.writes() {
            self.phase = Phase::Done;
            store.log(Row::ended(self.record.clone(), end));
            return None;
        }
        let answer = store.amend(&self.record, Event::Ended(end));
        if !answer.is_ready_and_ok() {
            self.phase = Phase::Ending(make_end(self));
        }
        let at = answer.await.ok()?;
        self.phase = Phase::Done;
        at
    }

    fn enter(
        &mut self,
        json: &str,
        showings: &mut Showings,
        own: Option<Sighting>,
        wrote: Option<Seq>,
        versions: &[Option<Version>],
    ) {
        let (trace, record, turn) = (self.trace(), &self.record, self.route.turn);
        let (mut ledger, stamp) = (trace.ledger(), trace.stamp());
        if ledger.is_abandoned(record.id) {
            return;
        }
        if let Some(at) = wrote {
            self.move_forward(&mut ledger, at, versions);
            let changed = |showing: &&mut Showing| record.changes(&showing.resource);
            showings.iter_mut().filter(changed).for_each(|showing| showing.at = at);
        }
        // No model sees what a plan's step returns.
        if !matches!(self.route.purpose, Purpose::Step(_)) && !record.origin.ungrounded {
            showings
                .iter()
                .for_each(|showing| showing.enter(&mut ledger, record, Some(self.route.index), turn, stamp));
        }
        if self.route.tool().is_precondition {
            ledger.note_success(&record.tool, stamp);
        }
        if self.gate().0.registry.keeps_results {
            let mut values: Vec<_> =
                showings.drain(..).map(|showing| (showing.resource, showing.sighting.value)).collect();
            if let Some(value) = own.and_then(|own| own.value) {
                values.extend(record.changed().map(|resource| (resource.clone(), Some(value.clone()))));
            }
            let call = EarlierCall {
                id: record.id,
                tool: record.tool.clone(),
                kind: record.kind,
                arguments: record.arguments.clone(),
                result: json.to_owned(),
                values,
                aliases: self.list(|rare| &rare.aliases).to_vec(),
            };
            ledger.history.push(Arc::new(call), stamp);
        }
    }

    /// The model knows what its own write did to a resource that it had seen as it was, or made.
    fn move_forward(&self, ledger: &mut Ledger, at: Seq, versions: &[Option<Version>]) {
        let (record, turn) = (&self.record, self.route.turn);
        let unseen = if record.targets.len() > 1 { self.unseen_kinds(ledger) } else { Vec::new() };
        for (index, Target { resource, changes, ground, .. }) in record.targets.iter().enumerate() {
            // Replay has reported this write for a read in its own turn. That read is not stale as well.
            if *changes && ground.is_none() && self.is_replay() && record.warning.is_some() {
                ledger.move_forward(resource, turn, record.id, at, None);
            }
            let current = *changes && !self.is_outdated(resource);
            let Some(ground) = ground.as_ref().filter(|_| current) else { continue };
            let version = versions.get(index).and_then(Option::as_ref);
            if ground.source == Source::Absence || ground.version == Some(Version::Absent) {
                if unseen.contains(&resource.kind()) {
                    continue;
                }
                let part = Part {
                    call: record.id,
                    extent: Extent::Full,
                    read_at: record.started,
                    by_host: false,
                    joint: false,
                    tool: None,
                };
                ledger.show(resource.clone(), View::new(part, at, version.cloned()), false);
            } else if self.inherited().is_none()
                || ledger.knowledge(resource, turn).view.is_some_and(|view| view.at >= Some(ground.at))
            {
                ledger.move_forward(resource, turn, record.id, at, version);
            }
        }
    }

    /// The types of which this write names a resource that the model had not seen whole. What it
    /// creates of such a type may be that resource under a new name.
    fn unseen_kinds(&self, ledger: &Ledger) -> Vec<&str> {
        let whole = |Target { resource, ground, .. }: &&Target| {
            let view = || ledger.knowledge(resource, self.route.turn).view;
            ground.as_ref().is_some_and(|ground| {
                ground.source == Source::Absence
                    || (!self.is_outdated(resource) && view().is_some_and(|view| view.missing().is_none()))
            })
        };
        let unseen = self.record.targets.iter().filter(|target| !whole(target));
        let mut kinds: Vec<_> = unseen.map(|target| target.resource.kind()).collect();
        kinds.dedup();
        kinds
    }

    fn is_outdated(&self, resource: &crate::data::resource::Resource) -> bool {
        self.list(|rare| &rare.outdated).binary_search(resource).is_ok()
    }

    async fn finish_failure(&mut self, report: Report) -> Delivery {
        let writes = self.tool.kind.writes();
        let (text, outcome, refusal) = match report {
            Report::Failed { text, outcome } => (text, outcome, None),
            Report::Lost(cause) => (cause.to_owned(), Outcome::Unknown, Some(self.unavailable(cause))),
            Report::Withheld(error) => (error.to_string(), Outcome::Failed, Some(error)),
            Report::Succeeded { json, .. } => (
                self.scrub(format!("its result cannot be shown: {}", json.err().unwrap_or_default())),
                Outcome::Failed,
                None,
            ),
        };
        let nested_effects =
            self.call.as_ref().is_some_and(|call| call.0.effects.load(Ordering::Acquire) > 0);
        let status = if writes && (outcome == Outcome::Unknown || nested_effects) {
            Status::Unknown
        } else {
            Status::Failed
        };
        self.span
            .record("error.type", if status == Status::Unknown { "outcome_unknown" } else { "tool_error" });
        let mut end = self.end(status, &text);
        if !writes && refusal.is_none() {
            self.show_absences(&mut end);
        }
        self.record(|_| end.clone()).await;
        self.close_joined(None).await;
        if status == Status::Unknown {
            let (cause, advice) = (clip(&text, 500).into_owned(), self.advice(&self.record));
            return Delivery::refusal(GateError::OutcomeUnknown {
                tool: self.name(),
                call: self.record.id,
                cause,
                advice,
            });
        }
        if writes {
            self.trace().callers().for_each(|call| _ = call.0.effects.fetch_sub(1, Ordering::AcqRel));
        }
        refusal.map_or(Delivery::Failure(text), Delivery::refusal)
    }

    /// A read that fails on a resource that is not there has shown that it is not there.
    fn show_absences(&self, end: &mut End) {
        let (trace, record) = (self.trace(), &self.record);
        for (resource, version) in record.resources().zip(self.list(|rare| &rare.versions)) {
            if *version == Some(Version::Absent) && matches!(self.route.purpose, Purpose::Run) {
                let showing = Showing::new(resource.clone(), Sighting::default().absent().clone(), self.at);
                let mut ledger = trace.ledger();
                if !ledger.is_abandoned(record.id) {
                    showing.enter(
                        &mut ledger,
                        record,
                        Some(self.route.index),
                        self.route.turn,
                        trace.stamp(),
                    );
                    end.shown.push(showing.row());
                }
            }
        }
    }

    /// This retry has taken over from the attempts that it joined. If it has a `result`, that
    /// settles those that were unknown. What the store fails to take stays held, which is safe.
    async fn close_joined(&self, result: Option<&str>) {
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
}
