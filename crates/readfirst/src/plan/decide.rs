//! Approving and rejecting. Each is one conditional update.

use super::access::{may_approve, may_move, may_reject};
use super::propose::PROSE_BYTES;
use crate::data::error::GateError;
use crate::data::id::Id;
use crate::data::plan::{Move, Plan, PlanStatus};
use crate::data::scope::Scope;
use crate::data::text::clip;
use crate::gate::Gate;

impl Gate {
    /// Approves a proposed plan, in the name of `scope`'s actor. Nothing runs until it is
    /// [applied](Self::apply). The [`plan`](crate::plan) module says who may.
    ///
    /// # Errors
    /// `plan_not_found`, `self_approval_forbidden`, `missing_capability`, `out_of_scope`,
    /// `plan_not_applicable` or `audit_unavailable`.
    pub async fn approve(&self, scope: &Scope, plan: Id) -> Result<Plan, GateError> {
        let allowed = |plan: &Plan| may_approve(plan, scope, self.0.settings.self_approval);
        self.decide(scope, plan, self.move_by(scope, PlanStatus::Approved, None), allowed).await
    }

    /// Ends a plan that is proposed, or approved and not yet applied, and erases its redacted values.
    /// The proposer may always withdraw their own. `reason` may be empty.
    ///
    /// # Errors
    /// `plan_not_found`, `missing_capability`, `out_of_scope`, `plan_not_applicable` or `audit_unavailable`.
    pub async fn reject(&self, scope: &Scope, plan: Id, reason: &str) -> Result<Plan, GateError> {
        let note = (!reason.trim().is_empty()).then(|| clip(reason, PROSE_BYTES).into_owned());
        let step = self.move_by(scope, PlanStatus::Rejected, note);
        self.decide(scope, plan, step, |plan| may_reject(plan, scope)).await
    }

    async fn decide(
        &self,
        scope: &Scope,
        id: Id,
        step: Move,
        allowed: impl Fn(&Plan) -> Result<(), GateError>,
    ) -> Result<Plan, GateError> {
        loop {
            let plan = self.find_plan(scope, id).await?;
            allowed(&plan)?;
            may_move(&plan, step.to)?;
            let moved = plan.moved(step.clone());
            if self.0.store.replace_plan(moved.clone()).await? {
                return Ok(self.show(moved, scope));
            }
        }
    }

    pub(super) fn move_by(&self, scope: &Scope, to: PlanStatus, note: Option<String>) -> Move {
        Move { to, by: Some(scope.actor().into()), at: self.now(), note }
    }
}
