//! Running an approved plan, once.

use tokio::sync::oneshot;
use tracing::Instrument;

use super::access::{may_apply, may_move};
use super::lease::Lease;
use super::preflight::preflight;
use crate::data::error::GateError;
use crate::data::id::Id;
use crate::data::message::{Reply, ToolCall};
use crate::data::plan::{Plan, PlanStatus, StepOutcome};
use crate::data::record::PlanOrigin;
use crate::data::row::Status;
use crate::data::scope::Scope;
use crate::gate::path::hold::Sealed;
use crate::gate::path::{Delivery, Purpose};
use crate::gate::trace::{Seed, Trace};
use crate::gate::{Gate, runtime};

/// A plan of which every step succeeded.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Applied {
    /// The plan, with each step's outcome.
    pub plan: Plan,
    /// What each step returned, whole. Showing one to a model does not count as a read.
    pub replies: Vec<Reply>,
}

impl Gate {
    /// Runs the stored steps of an approved plan, once, with `scope`'s authority. They rest on
    /// what the planner had read, and the first that does not succeed ends the plan.
    ///
    /// Every step is judged before any is run. Once the first has begun, the plan runs to its end
    /// even if this future is dropped; [`shutdown`](Self::shutdown) waits for it.
    ///
    /// # Errors
    /// | code | steps run | the plan is then |
    /// |---|---|---|
    /// | `plan_failed` | those up to the one that it names | `failed` |
    /// | `stale_read` | none | `failed` |
    /// | `plan_not_found`, `plan_not_applicable`, `self_approval_forbidden`, or any other refusal that a step would get, `shadowed` included | none | as it was |
    pub async fn apply(&self, scope: &Scope, plan: Id) -> Result<Applied, GateError> {
        self.apply_as(scope, plan, None).await
    }

    async fn apply_as(&self, scope: &Scope, id: Id, parent: Option<Trace>) -> Result<Applied, GateError> {
        let plan = self.applicable(scope, id).await?;
        let Some(sealed) = self.0.store.sealed(id).await? else {
            return Err(self.overtaken(scope, id).await);
        };
        let Sealed { arguments, evidence, ungrounded, key, .. } = Sealed::open(&sealed, &plan)?;
        let approver = plan.approver().unwrap_or_default().into();
        let origin = PlanOrigin { id, proposer: plan.proposer.clone(), approver };
        let seed = Seed {
            conversation: Some(plan.trace),
            saved: Some(evidence),
            ungrounded,
            plan: Some(origin),
            parent,
            ..Seed::default()
        };
        let trace = Trace::new(self, scope.clone(), seed).here();
        let call = |((step, arguments), number): ((&super::Step, String), u32)| {
            // A held call stays the call that it was, with the host's key or with none.
            let own_key = || plan.fingerprint.is_none().then(|| format!("plan:{id}:{number}").into());
            ToolCall { key: key.clone().or_else(own_key), ..ToolCall::new(&step.tool, arguments) }
        };
        let calls: Vec<_> = plan.steps.iter().zip(arguments).zip(1..).map(call).collect();

        let verdict = preflight(&trace, &plan.steps, &calls).await;
        let mut claimed = plan.moved(self.move_by(scope, PlanStatus::Applying, None));
        match verdict {
            Ok(()) => {}
            Err(GateError::StaleRead { resources, next }) => {
                let changed = crate::data::text::list(&resources, "and");
                let note = format!("{changed} changed while it waited, so no step was run");
                let failed = claimed.moved(self.move_by(scope, PlanStatus::Failed, Some(note)));
                return Err(
                    match self.0.store.replace_plan(Plan { revision: claimed.revision, ..failed }).await? {
                        true => GateError::StaleRead { resources, next },
                        false => self.overtaken(scope, id).await,
                    },
                );
            }
            // A rival's steps may be what this one was refused for.
            Err(error) => return Err(self.applicable(scope, id).await.err().unwrap_or(error)),
        }
        claimed.deadline = self.now() + self.0.settings.plan_lease;
        let (answer, answered) = oneshot::channel();
        let work = async move { answer.send(trace.run_plan(claimed, calls).await).is_ok() };
        self.in_background(&runtime::nearest(), work.in_current_span());
        let stopped = || GateError::PlanFailed { plan: id, step: None, cause: "its runtime stopped".into() };
        answered.await.unwrap_or_else(|_| Err(stopped()))
    }

    async fn applicable(&self, scope: &Scope, id: Id) -> Result<Plan, GateError> {
        let plan = self.find_plan(scope, id).await?;
        may_apply(&plan, scope, self.0.settings.self_approval)?;
        may_move(&plan, PlanStatus::Applying).map(|()| plan)
    }

    /// The refusal for an applier who found the plan approved, and then no longer so.
    async fn overtaken(&self, scope: &Scope, id: Id) -> GateError {
        let damaged = || GateError::AuditUnavailable { cause: format!("plan {id} is damaged") };
        self.applicable(scope, id).await.err().unwrap_or_else(damaged)
    }
}

impl Trace {
    /// [`Gate::apply`] with this trace's scope, for tools that need the state that it was given
    /// [`with_state`](Self::with_state). Its ledger is neither consulted nor changed.
    ///
    /// # Errors
    /// As for `Gate::apply`.
    pub async fn apply(&self, plan: Id) -> Result<Applied, GateError> {
        self.gate().apply_as(self.scope(), plan, Some(self.here())).await
    }

    async fn run_plan(&self, mut plan: Plan, calls: Vec<ToolCall>) -> Result<Applied, GateError> {
        let (gate, scope, id) = (self.gate(), self.scope(), plan.id);
        if !gate.0.store.replace_plan(plan.clone()).await? {
            return Err(gate.overtaken(scope, id).await);
        }
        let lease = Lease::keep(gate, &plan);
        let ran = self.run_steps(&mut plan, calls, &lease).await;
        let last = match &ran {
            Ok(_) => gate.move_by(scope, PlanStatus::Applied, None),
            Err((step, cause)) => {
                gate.move_by(scope, PlanStatus::Failed, Some(format!("step {step}: {cause}")))
            }
        };
        // If the store fails now, the lease runs out and the plan is ended from its steps' rows.
        let plan = lease.end(&plan, last.clone()).await.unwrap_or_else(|error| {
            tracing::warn!(readfirst.plan.id = %id, %error, "the end of a plan is not yet on record");
            plan.moved(last)
        });
        match ran {
            Ok(replies) => Ok(Applied { plan: gate.show(plan, scope), replies }),
            Err((step, cause)) => Err(GateError::PlanFailed { plan: id, step: Some(step as usize), cause }),
        }
    }

    /// The replies, or the number of the step that ended the plan and why.
    async fn run_steps(
        &self,
        plan: &mut Plan,
        calls: Vec<ToolCall>,
        lease: &Lease,
    ) -> Result<Vec<Reply>, (u32, String)> {
        let mut replies = Vec::with_capacity(calls.len());
        for ((step, call), place) in plan.steps.iter_mut().zip(calls).zip(1..) {
            if !lease.is_held().await {
                return Err((
                    place,
                    "it was not run, because the applier's lease could not be renewed".into(),
                ));
            }
            let number = self.reserve(1);
            let (delivery, writes) = self.send(call, number, number, Purpose::Step(place)).await;
            let call = self.call_id(number);
            let outcome = step.outcome.insert(self.outcome(call, &delivery));
            if outcome.status != Status::Succeeded {
                return Err((place, outcome.text.clone()));
            }
            replies.push(Reply {
                name: step.tool.clone(),
                id: None,
                call,
                content: delivery.into_content(writes),
            });
            // Steps on a store that answers at once would otherwise never give the runtime back.
            tokio::task::coop::consume_budget().await;
        }
        Ok(replies)
    }

    fn outcome(&self, call: Id, delivery: &Delivery) -> StepOutcome {
        let (status, code, text) = match delivery {
            Delivery::Result(json) => (Status::Succeeded, None, self.inner.secrets.scrub_json(json.clone())),
            Delivery::Failure(error) => (Status::Failed, None, error.clone()),
            Delivery::Refusal(error) => match &**error {
                GateError::OutcomeUnknown { call: lost, cause, .. } if *lost == call => {
                    (Status::Unknown, None, format!("it is not known whether it took effect ({cause})"))
                }
                GateError::Unavailable { .. } => (Status::Failed, None, error.to_string()),
                _ => (Status::Refused, Some(error.code().into()), error.to_string()),
            },
            Delivery::Rehearsed(_) | Delivery::Replayed(_) => (Status::Failed, None, "it was not run".into()),
        };
        StepOutcome::new(call, status, code, &text)
    }
}
