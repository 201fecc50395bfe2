//! Steps 7 and 8: the ledger and the tool's check.

use super::Refusal;
use super::attempt::Attempt;
use super::hold::Pause;
use super::hooks::Before;
use crate::data::declaration::Hook;
use crate::data::error::{GateError, NextStep};
use crate::data::resource::{Needs, Resource, Version};
use crate::data::row::Status;
use crate::data::time::Seq;
use crate::gate::current::guarded_sync;
use crate::gate::objection::{Objection, Reason};
use crate::gate::runtime::{aside, rarely};
use crate::ledger::view::View;
use crate::rules::grounding::{self, Gap};

impl Attempt<'_> {
    /// Judges a write by everything but the store, and says whether it must then pause.
    pub(super) async fn judge(&mut self, hooks: &Before<'_>) -> Result<Option<Pause>, Refusal> {
        if !self.gate().0.types.is_empty() && !self.record.origin.ungrounded {
            let (clock, versions) = aside(|| self.present()).await?;
            return self.judge_against(&versions, clock, hooks);
        }
        self.judge_against(&[], Seq(0), hooks)
    }

    fn judge_against(
        &mut self,
        versions: &[Option<Version>],
        clock: Seq,
        hooks: &Before<'_>,
    ) -> Result<Option<Pause>, Refusal> {
        let grounded = self.ground(versions, clock)?;
        if self.inherited().is_none() || !self.inherit(versions) {
            let verdict = grounded.map_or_else(|| self.judge_arguments(hooks), Err);
            verdict.or_else(|error| self.object_or_warn(error))?;
        }
        self.must_pause(hooks)
    }

    /// Each target's version now, and the clock from before that.
    async fn present(&self) -> Result<(Seq, Vec<Option<Version>>), Refusal> {
        let creates = self.record.targets.iter().any(|target| target.needs == Needs::FullOrAbsent);
        let clock = if creates { self.gate().0.store.clock().await? } else { Seq(0) };
        Ok((clock, self.versions().await?))
    }

    pub(super) async fn versions(&self) -> Result<Vec<Option<Version>>, Refusal> {
        let mut versions = Vec::with_capacity(self.record.targets.len());
        for resource in self.record.resources() {
            versions.push(
                self.trace().version(resource).await.map_err(|problem| self.invalid_resource(problem))?,
            );
        }
        Ok(versions)
    }

    /// Gives each target its ground, and returns the refusal that the ledger calls for, if any.
    fn ground(&mut self, versions: &[Option<Version>], clock: Seq) -> Result<Option<Refusal>, Refusal> {
        let (route, trace) = (self.route, self.trace());
        if trace.own_callers().next().is_some() {
            self.borrow_views();
        }
        let ledger = trace.ledger();
        if ledger.is_abandoned(self.record.id) {
            return Err(self.unavailable("its caller went away before it began"));
        }
        if self.record.origin.ungrounded {
            return Ok(None);
        }
        let created =
            |resource: &_| route.purpose.rehearsal().is_some_and(|plan| plan.created.contains(resource));
        let mut gaps = Vec::new();
        for (index, target) in self.edit().targets.iter_mut().enumerate() {
            let known = ledger.knowledge(&target.resource, route.turn);
            let gap = grounding::ground(target, known, versions.get(index).and_then(Option::as_ref), clock);
            if let Some(gap) = gap {
                rarely(|| gaps.extend((!created(&target.resource)).then(|| (target.resource.clone(), gap))));
            }
        }
        Ok(if gaps.is_empty() { None } else { grounding::refusal(&gaps) })
    }

    /// Copies into a body's own ledger what its callers had seen of this call's resources.
    #[cold]
    fn borrow_views(&self) {
        let (trace, turn) = (self.trace(), self.route.turn);
        for resource in self.record.resources() {
            if trace.ledger().latest(resource).is_none()
                && let Some(view) =
                    trace.search(turn, |ledger, turn| ledger.knowledge(resource, turn).view.cloned())
            {
                trace.ledger().show(resource.clone(), View { stamp: 0, ..view }, false);
            }
        }
    }

    /// An identical retry stands on the first attempt's grounds, which passed these steps then. If
    /// that attempt may have happened, a changed version may be its own doing.
    #[cold]
    fn inherit(&mut self, versions: &[Option<Version>]) -> bool {
        let Some(first) = self.inherited() else { return false };
        let unchanged = first.targets.iter().zip(versions).all(|(target, now)| {
            now.is_none() || target.ground.as_ref().is_none_or(|ground| ground.version == *now)
        });
        let same = first.resources().eq(self.record.resources())
            && first.origin.ungrounded == self.record.origin.ungrounded;
        let inherits = same && first.warning.is_none() && (unchanged || first.status == Status::Unknown);
        if inherits {
            let targets = first.targets.clone();
            self.edit().targets = targets;
        }
        inherits
    }

    /// The part of the judgement that reads share: preconditions, citations and the check.
    pub(super) fn judge_arguments(&mut self, hooks: &Before<'_>) -> Result<(), Refusal> {
        if !self.tool.preconditions.is_empty() || !self.tool.cited.is_empty() {
            self.judge_by_earlier_calls()?;
        }
        if self.tool.has(Hook::Check) { self.check(hooks) } else { Ok(()) }
    }

    #[cold]
    fn judge_by_earlier_calls(&self) -> Result<(), Refusal> {
        let (trace, turn, purpose) = (self.trace(), self.route.turn, &self.route.purpose);
        if !self.record.origin.ungrounded && !purpose.is_approved() {
            let planned =
                |tool: &str| purpose.rehearsal().is_some_and(|plan| plan.preceded_by.contains(tool));
            let succeeded = |tool: &str| {
                trace.search(turn, |ledger, turn| ledger.has_succeeded(tool, turn).then_some(())).is_some()
            };
            grounding::preconditions(self.tool, |tool| planned(tool) || succeeded(tool))?;
            grounding::citations(self.tool, &self.arguments, |offer| {
                trace.search(turn, |ledger, turn| {
                    ledger.history.shown(turn).try_for_each(|call| offer(call)).break_value()
                });
            })?;
        }
        Ok(())
    }

    #[cold]
    fn check(&mut self, hooks: &Before<'_>) -> Result<(), Refusal> {
        let call = self.for_hook();
        let verdict = guarded_sync(|| (hooks.check)(&call)).unwrap_or_else(|panic| Err(panic.into()));
        self.rare().consulted = call.consulted();
        match verdict {
            Ok(()) => Ok(()),
            Err(Objection(Reason::Message(reason))) => {
                Err(GateError::CheckFailed { tool: self.name(), reason: self.scrub(reason) }.into())
            }
            Err(Objection(Reason::Unread(resource))) => {
                let ledger = self.trace().ledger();
                let known = ledger.knowledge(&resource, self.route.turn);
                let forgotten = known.view.is_some_and(View::is_forgotten);
                let resources = vec![self.scrub(resource.to_string()).into()];
                Err(Box::new(match known.pending {
                    true => GateError::ReadInSameTurn { resources },
                    false => GateError::NotRead { resources, forgotten, next: NextStep::default() },
                }))
            }
        }
    }

    /// The refusal for `resources` that the store has later writes to, unless the gate's own
    /// `verdict` is the more fundamental.
    pub(super) fn stale(&self, resources: Vec<Resource>, verdict: Option<Refusal>) -> Refusal {
        if let Some(error) = verdict
            && matches!(*error, GateError::NotRead { .. } | GateError::ReadInSameTurn { .. })
        {
            return error;
        }
        let ledger = self.trace().ledger();
        let gap = |resource: Resource| {
            let known = ledger.knowledge(&resource, self.route.turn);
            (resource, if known.pending { Gap::SameTurn } else { Gap::Stale })
        };
        let gaps: Vec<_> = resources.into_iter().map(gap).collect();
        grounding::refusal(&gaps).unwrap_or_else(|| self.unavailable("the store gave an empty answer"))
    }
}
