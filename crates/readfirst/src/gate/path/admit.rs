//! Steps 3 to 10, in order. The first that fails decides.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use smol_str::format_smolstr;

use super::attempt::{Attempt, NEVER_RUN, Phase};
use super::hooks::{Before, Found};
use super::route::{Delivery, Stage};
use crate::arguments::recorded::{Recorder, canonical};
use crate::arguments::secrets::MASK;
use crate::data::declaration::Hook;
use crate::data::error::GateError;
use crate::data::resource::Resource;
use crate::data::row::Status;
use crate::gate::current::{Current, guarded, guarded_sync};
use crate::gate::recording::BRIEFLY;
use crate::gate::sandbox::is_test_process;
use crate::rules::earlier::HOST_KEY;
use crate::rules::{authority, targets};
use crate::store::Standing;

/// Whether the body may run.
pub enum Admission {
    Run,
    Stop(Delivery),
}

/// Takes a call as far as its body.
pub async fn admit(attempt: &mut Attempt<'_>, hooks: &Before<'_>) -> Admission {
    match attempt.steps(hooks).await {
        Ok(admission) => {
            if attempt.is_replay() {
                Box::pin(attempt.add_remedy_to_replayed()).await;
            }
            admission
        }
        Err(error) => Admission::Stop(Box::pin(attempt.refuse_with_remedy(error)).await),
    }
}

impl Attempt<'_> {
    async fn steps(&mut self, hooks: &Before<'_>) -> Result<Admission, GateError> {
        self.name_resources(hooks)?;
        if !self.gate().0.types.is_empty() {
            Box::pin(self.canonicalise()).await?;
        }
        if !(self.tool.kind.writes() && self.route.purpose.is(Stage::Propose)) {
            self.authorize().or_else(|error| self.object(error))?;
            if self.tool.has(Hook::Permitted) {
                Box::pin(self.ask_permitted(hooks)).await.or_else(|error| self.object(error))?;
            }
        }
        if self.tool.kind.writes() { self.admit_write(hooks).await } else { self.admit_read(hooks).await }
    }

    /// Step 3.
    fn name_resources(&mut self, hooks: &Before<'_>) -> Result<(), GateError> {
        let (tool, trace) = (self.tool, self.trace());
        let mut recorder =
            Recorder::new(self.route.sent.as_ref().map_or(96, |call| call.arguments.len() + 8));
        (hooks.record)(&mut recorder);
        self.arguments = recorder.finish().map_err(|(field, problem)| GateError::InvalidArguments {
            tool: self.name(),
            problem: format!("`{field}` cannot be recorded ({problem})"),
            field: Some(field.into()),
        })?;
        tool.redacted
            .iter()
            .for_each(|parameter| trace.inner.secrets.learn(&self.arguments.value(parameter)));

        let mut found = Found { tool, targets: &mut targets::Targets::new(), failure: None };
        let named = targets::from_templates(tool, &self.arguments, found.targets);
        if named.is_ok() && (tool.has(Hook::Resource) || tool.has(Hook::Reads)) {
            let panicked = guarded_sync(|| (hooks.resources)(&mut found)).err();
            found.failure = found.failure.or(panicked.map(Into::into));
        }
        let usable = found.failure.map_or_else(|| targets::check(tool, found.targets), Err);

        let arguments = self.public_arguments();
        let record = self.edit();
        record.arguments = arguments;
        if named.is_ok() && usable.is_ok() {
            targets::merge(found.targets);
            record.targets = std::mem::take(found.targets);
        }
        named?;
        usable.map_err(|problem| self.invalid_resource(problem))
    }

    /// The JSON for the row. It is moved there unless it has secrets or a later rule reads it.
    fn public_arguments(&mut self) -> String {
        let (tool, trace) = (self.tool, self.trace());
        if tool.redacted.is_empty()
            && tool.limits.is_empty()
            && tool.cited.is_empty()
            && trace.within.is_none()
        {
            return std::mem::take(&mut self.arguments.json);
        }
        let masked = self.arguments.masked(|name| tool.redacts(name), MASK).into_owned();
        // A caller may hand its secret to a parameter that is not marked as one.
        if trace.within.is_some() { trace.inner.secrets.scrub_json(masked) } else { masked }
    }

    async fn canonicalise(&mut self) -> Result<(), GateError> {
        let mut targets = self.record.targets.clone();
        for target in &mut targets {
            let canonical = self
                .trace()
                .canonical(&target.resource)
                .await
                .map_err(|problem| self.invalid_resource(problem))?;
            if canonical != target.resource {
                self.rare()
                    .aliases
                    .push((std::mem::replace(&mut target.resource, canonical.clone()), canonical));
            }
        }
        targets::merge(&mut targets);
        self.edit().targets = targets;
        Ok(())
    }

    pub(super) fn invalid_resource(&self, problem: String) -> GateError {
        GateError::InvalidResource { tool: self.name(), problem: self.scrub(problem) }
    }

    /// Step 4.
    fn authorize(&self) -> Result<(), GateError> {
        authority::authorize(self.tool, self.trace().scope(), &self.record.targets, &self.arguments)?;
        if !self.tool.kind.writes() {
            return Ok(());
        }
        if !self.gate().0.settings.sandbox && !self.is_replay() && is_test_process() {
            return Err(GateError::NotASandbox { tool: self.name() });
        }
        match self.trace().callers().find(|call| !call.0.may_write) {
            Some(call) => Err(GateError::WriteInsideRead { tool: self.name(), caller: call.tool().into() }),
            None => Ok(()),
        }
    }

    async fn ask_permitted(&mut self, hooks: &Before<'_>) -> Result<(), GateError> {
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
        Err(GateError::OutOfScope { tool: self.name(), reason })
    }

    pub(super) fn missing_state(&self) -> GateError {
        self.unavailable("the host did not give this trace the state that it needs")
    }

    /// A read is dated from before its body, so that a change during the body makes it stale.
    async fn admit_read(&mut self, hooks: &Before<'_>) -> Result<Admission, GateError> {
        self.judge_arguments(hooks).or_else(|error| self.object_or_warn(error))?;
        if self.route.purpose.rehearsal().is_some() {
            return Ok(Admission::Stop(Box::pin(self.rehearsed(hooks)).await));
        }
        if !self.record.targets.is_empty() || self.tool.has(Hook::Sees) {
            // With the store down the read still runs, dated so early that any write outdates it.
            self.at = self.gate().0.store.clock().await.unwrap_or_default();
        }
        if !self.gate().0.types.is_empty() {
            self.rare().versions = Box::pin(self.versions()).await?;
        }
        self.count_warning();
        Ok(Admission::Run)
    }

    async fn admit_write(&mut self, hooks: &Before<'_>) -> Result<Admission, GateError> {
        self.claim();
        if self.route.purpose.rehearsal().is_none() {
            self.lock().await?;
        }
        // The store answers steps 6 and 10, and its part of 7, in one visit. So the gate judges
        // first, and an obstacle that the store reports takes precedence over that verdict.
        loop {
            let verdict = self.judge(hooks).await;
            let begins = matches!(verdict, Ok(None));
            match self.ask_store(begins).await? {
                Standing::Clear { at, outdated } if begins => {
                    self.began(at, outdated);
                    return Ok(Admission::Run);
                }
                Standing::Clear { .. } => {
                    if let Some(pause) = verdict? {
                        return Box::pin(self.pause(pause, hooks)).await.map(Admission::Stop);
                    }
                }
                Standing::Held(earlier) => {
                    if let Some(delivery) = Box::pin(self.reckon_with(*earlier)).await? {
                        return Ok(Admission::Stop(delivery));
                    }
                }
                // A retry whose first attempt's grounds have gone stale may have fresher ones of its own.
                Standing::Stale(_) if self.inherited().is_some() => self.rare().inherits = false,
                Standing::Stale(resources) => {
                    let error = self.stale(resources, verdict.err());
                    self.object_or_warn(error)?;
                }
            }
        }
    }

    /// Names what the write holds besides its resources, and gives it its key.
    fn claim(&mut self) {
        let (gate, tool, origin) = (self.gate(), self.tool, &self.trace().inner.origin);
        let host_key = self.route.sent.as_ref().and_then(|call| call.key.as_deref());
        let unique = tool.external && !tool.repeatable;
        if self.record.changed().next().is_none() {
            self.edit().lane =
                Some(Resource::from_key(format_smolstr!("!tool:{}:{}", tool.name, origin.trace)));
        }
        if unique || host_key.is_some() || self.trace().inner.secrets.any() {
            let digest = gate.digest(&["arguments", &tool.name, &canonical(self.whole_arguments())]);
            let record = self.edit();
            record.digest = Some(digest);
            if let Some(host_key) = host_key {
                record.key = gate.digest(&["key", &origin.tenant, host_key]);
                record.once = Some(Resource::from_key(format_smolstr!("{HOST_KEY}{}", record.key)));
            } else if unique {
                record.once = Some(Resource::from_key(format_smolstr!("!call:{digest}:{}", origin.trace)));
            }
        }
    }

    /// Step 5. A name that a caller holds is borrowed, and locked only against that caller's other calls.
    async fn lock(&mut self) -> Result<(), GateError> {
        let (trace, locks) = (self.trace(), &self.gate().0.locks);
        let tenant = &trace.inner.origin.tenant;
        let lenders =
            || trace.callers().filter(|call| call.is_lending() && call.0.record.origin.tenant == *tenant);
        let key = |name: &Resource| {
            let lender = lenders().find(|call| call.0.record.has_claim(name));
            lender.map_or(name.hash_within(tenant), |call| locks.key((name, call.id())))
        };
        let mut keys = SmallVec::<[u64; 2]>::new();
        self.record.claims().for_each(|name| keys.push(key(name)));
        keys.sort_unstable();
        keys.dedup();
        if trace.within.is_some() {
            self.rare().passes.extend(lenders().map(|call| call.id()));
        }
        for wanted in keys {
            if !self.locks.take(wanted) && !Box::pin(self.locks.wait(trace.gate().0.settings.lock_wait)).await
            {
                return Err(self.busy(self.record.resources().find(|name| key(name) == wanted)));
            }
        }
        Ok(())
    }

    pub(super) fn busy(&self, resource: Option<&Resource>) -> GateError {
        GateError::ResourceBusy { what: resource.map_or_else(|| self.name(), Resource::to_string) }
    }

    /// Step 10, if the call `begins`.
    pub(super) async fn ask_store(&mut self, begins: bool) -> Result<Standing, GateError> {
        let (store, passes) = (&self.gate().0.store, self.list(|rare| &rare.passes));
        if !begins {
            return Ok(store.probe(&self.record, passes).await?);
        }
        self.phase = Phase::Beginning(store.begin(&self.record, passes));
        let standing = std::future::poll_fn(|cx| match &mut self.phase {
            Phase::Beginning(answer) => std::pin::Pin::new(answer).poll(cx),
            _ => std::task::Poll::Pending,
        });
        let standing = standing.await;
        self.phase = Phase::Judging;
        // The row may have been written although its answer was lost.
        let never_ran =
            || self.gate().record_end(self.record.clone(), self.end(Status::Failed, NEVER_RUN), BRIEFLY);
        Ok(standing.inspect_err(|_| never_ran())?)
    }

    fn began(&mut self, at: crate::data::time::Seq, outdated: Vec<Resource>) {
        (self.phase, self.at) = (Phase::Running, at);
        if !outdated.is_empty() {
            self.rare().outdated = outdated;
            self.rare().outdated.sort_unstable();
        }
        self.trace().callers().for_each(|call| _ = call.0.effects.fetch_add(1, Ordering::AcqRel));
        self.count_warning();
    }
}
