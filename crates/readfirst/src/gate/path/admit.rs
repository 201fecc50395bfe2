//! Steps 3 to 10, in order. The first that fails decides.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::Poll;

use super::Refusal;
use super::attempt::{Attempt, NEVER_RUN, Phase};
use super::hold::Pause;
use super::hooks::Before;
use super::route::{Delivery, Stage};
use crate::data::declaration::Hook;
use crate::data::error::GateError;
use crate::data::resource::Resource;
use crate::data::row::Status;
use crate::data::time::Seq;
use crate::gate::current::{Current, guarded};
use crate::gate::recording::BRIEFLY;
use crate::gate::runtime::{aside, rarely};
use crate::gate::sandbox::is_test_process;
use crate::rules::authority;
use crate::store::{Answer, Standing, StoreError};

/// Whether the body may run.
pub enum Admission {
    Run,
    Stop(Delivery),
}

/// Takes a call as far as its body.
pub async fn admit(attempt: &mut Attempt<'_>, hooks: &Before<'_>) -> Admission {
    match attempt.steps(hooks).await {
        Ok(admission) if !attempt.is_replay() => admission,
        verdict => aside(|| attempt.with_remedy(verdict)).await,
    }
}

impl Attempt<'_> {
    async fn steps(&mut self, hooks: &Before<'_>) -> Result<Admission, Refusal> {
        self.name_resources(hooks)?;
        if !self.gate().0.types.is_empty() {
            aside(|| self.canonicalise()).await?;
        }
        if !(self.tool.kind.writes() && self.route.purpose.is(Stage::Propose)) {
            self.authorize().or_else(|error| self.object(error))?;
            if self.tool.has(Hook::Permitted) {
                aside(|| self.ask_permitted(hooks)).await.or_else(|error| self.object(error))?;
            }
        }
        if self.tool.kind.writes() { self.admit_write(hooks).await } else { self.admit_read(hooks).await }
    }

    /// Step 4.
    fn authorize(&self) -> Result<(), Refusal> {
        authority::authorize(self.tool, self.trace().scope(), &self.record.targets, &self.arguments)?;
        if !self.tool.kind.writes() {
            return Ok(());
        }
        if !self.gate().0.settings.sandbox && !self.is_replay() && is_test_process() {
            return Err(rarely(|| GateError::NotASandbox { tool: self.name() }.into()));
        }
        match self.trace().callers().find(|call| !call.0.may_write) {
            Some(call) => Err(rarely(|| {
                GateError::WriteInsideRead { tool: self.name(), caller: call.tool().into() }.into()
            })),
            None => Ok(()),
        }
    }

    async fn ask_permitted(&mut self, hooks: &Before<'_>) -> Result<(), Refusal> {
        let call = self.for_hook();
        let asked = guarded(Current::Call(call.clone()), async { Some((hooks.permitted)(call)?.await) });
        let reason = match asked.await.unwrap_or_else(|panic| Some(Err(panic.into()))) {
            Some(Ok(true)) => return Ok(()),
            Some(Ok(false)) => "this user is not permitted to use it on that".into(),
            Some(Err(error)) => self.scrub(format!("permission could not be established ({error})")),
            None if self.is_replay() => {
                self.rare().replayed.unevaluated.push("permitted");
                return Ok(());
            }
            None => return Err(self.missing_state()),
        };
        Err(GateError::OutOfScope { tool: self.name(), reason }.into())
    }

    pub(super) fn missing_state(&self) -> Refusal {
        self.unavailable("the host did not give this trace the state that it needs")
    }

    /// A read is dated from before its body, so that a change during the body makes it stale.
    async fn admit_read(&mut self, hooks: &Before<'_>) -> Result<Admission, Refusal> {
        self.judge_arguments(hooks).or_else(|error| self.object_or_warn(error))?;
        if self.route.purpose.rehearsal().is_some() {
            return Ok(Admission::Stop(aside(|| self.rehearsed(hooks)).await));
        }
        if !self.record.targets.is_empty() || self.tool.has(Hook::Sees) {
            // With the store down the read still runs, dated so early that any write outdates it.
            self.at = self.gate().0.store.clock().await.unwrap_or_default();
        }
        if !self.gate().0.types.is_empty() {
            self.rare().versions = aside(|| self.versions()).await?;
        }
        self.count_warning();
        Ok(Admission::Run)
    }

    async fn admit_write(&mut self, hooks: &Before<'_>) -> Result<Admission, Refusal> {
        self.claim();
        if self.route.purpose.rehearsal().is_none() {
            self.lock().await?;
        }
        // The store answers steps 6 and 10, and its part of 7, in one visit. So the gate judges
        // first, and an obstacle that the store reports takes precedence over that verdict.
        loop {
            let verdict = self.judge(hooks).await;
            let standing = match verdict {
                Ok(None) => self.begin().await?,
                _ => aside(|| self.probe()).await?,
            };
            if let (Ok(None), Standing::Clear { at, outdated }) = (&verdict, &standing) {
                self.began(*at, outdated);
                return Ok(Admission::Run);
            }
            if let Some(delivery) = aside(|| self.overcome(standing, verdict, hooks)).await? {
                return Ok(Admission::Stop(delivery));
            }
        }
    }

    /// Ends a write that did not begin, or clears the way for another try.
    async fn overcome(
        &mut self,
        standing: Standing,
        verdict: Result<Option<Pause>, Refusal>,
        hooks: &Before<'_>,
    ) -> Result<Option<Delivery>, Refusal> {
        match standing {
            Standing::Clear { .. } => {
                if let Some(pause) = verdict? {
                    return self.pause(pause, hooks).await.map(Some);
                }
            }
            Standing::Held(earlier) => return self.reckon_with(*earlier).await,
            // A retry whose first attempt's grounds have gone stale may have fresher ones of its own.
            Standing::Stale(_) if self.inherited().is_some() => self.rare().inherits = false,
            Standing::Stale(resources) => self.object_or_warn(self.stale(resources, verdict.err()))?,
        }
        Ok(None)
    }

    /// Step 10.
    async fn begin(&mut self) -> Result<Standing, Refusal> {
        let standing = match self.gate().0.store.begin(&self.record, self.list(|rare| &rare.passes)).now() {
            Ok(standing) => standing,
            Err(answer) => aside(|| self.await_beginning(answer)).await,
        };
        standing.map_err(|error| self.not_begun(error))
    }

    /// The answer stays with the attempt, which must see it through if it is dropped.
    async fn await_beginning(&mut self, answer: Answer<Standing>) -> Result<Standing, StoreError> {
        self.phase = Phase::Beginning(answer);
        let standing = poll_fn(|cx| match &mut self.phase {
            Phase::Beginning(answer) => Pin::new(answer).poll(cx),
            _ => Poll::Pending,
        });
        let standing = standing.await;
        self.phase = Phase::Judging;
        standing
    }

    /// The row may have been written although its answer was lost.
    #[cold]
    fn not_begun(&self, error: StoreError) -> Refusal {
        self.gate().record_end(self.record.clone(), self.end(Status::Failed, NEVER_RUN), BRIEFLY);
        error.into()
    }

    /// What step 10 would find.
    pub(super) async fn probe(&self) -> Result<Standing, Refusal> {
        Ok(self.gate().0.store.probe(&self.record, self.list(|rare| &rare.passes)).await?)
    }

    fn began(&mut self, at: Seq, outdated: &[Resource]) {
        (self.phase, self.at) = (Phase::Running, at);
        if !outdated.is_empty() {
            self.rare().outdated = outdated.to_vec();
            self.rare().outdated.sort_unstable();
        }
        self.trace().callers().for_each(|call| _ = call.0.effects.fetch_add(1, Ordering::AcqRel));
        self.count_warning();
    }
}
