//! Who may see, approve, reject and apply a plan. No rule here needs the registry.

use crate::data::capability::Capability;
use crate::data::error::GateError;
use crate::data::plan::{Plan, PlanStatus, Step};
use crate::data::scope::Scope;

/// The capability to see, approve and reject other people's plans.
///
/// Being allowed to call a tool is not enough for that: two customers may each cancel their own
/// orders, and neither should see the other's.
pub const REVIEW: &str = "review_plans";

pub(super) fn may_see(plan: &Plan, scope: &Scope) -> bool {
    let moved_it = || plan.moves.iter().any(|step| step.by.as_deref() == Some(scope.actor()));
    is_proposer(plan, scope) || moved_it() || (holds_review(plan, scope) && may_read(plan, scope))
}

/// The plan without what it tells of resources that `scope` may not read.
pub(super) fn shown_to(mut plan: Plan, scope: &Scope, self_approval: bool) -> Plan {
    // Unlike a held call's, a planner's previews were made without asking whether it may write there.
    let only_proposes = is_proposer(&plan, scope) && !holds_review(&plan, scope) && !self_approval;
    if only_proposes && plan.fingerprint.is_none() {
        plan.steps.iter_mut().for_each(|step| step.preview = None);
    }
    for step in plan.steps.iter_mut().filter(|step| !may_read_step(step, scope)) {
        step.preview = None;
        step.outcome.iter_mut().for_each(|outcome| outcome.text.clear());
    }
    plan
}

pub(super) fn may_approve(plan: &Plan, scope: &Scope, self_approval: bool) -> Result<(), GateError> {
    may_apply(plan, scope, self_approval)?;
    if is_proposer(plan, scope) && !scope.is_read_only() {
        return Ok(());
    }
    if let Some(capability) = plan.approver_needs.iter().find(|capability| !scope.has(capability)) {
        return Err(missing(plan, "approving", capability.clone()));
    }
    as_reviewer(plan, scope, "approving")
}

pub(super) fn may_reject(plan: &Plan, scope: &Scope) -> Result<(), GateError> {
    if is_proposer(plan, scope) { Ok(()) } else { as_reviewer(plan, scope, "rejecting") }
}

/// Authority over each step is the call path's to judge.
pub(super) fn may_apply(plan: &Plan, scope: &Scope, self_approval: bool) -> Result<(), GateError> {
    let own_word_is_enough = plan.approver_needs.is_empty() && (plan.self_service || self_approval);
    if is_proposer(plan, scope) && !own_word_is_enough {
        return Err(GateError::SelfApprovalForbidden { plan: plan.id });
    }
    Ok(())
}

/// An approval can be taken back until the plan is applied.
pub(super) fn may_move(plan: &Plan, wanted: PlanStatus) -> Result<(), GateError> {
    use PlanStatus::{Applying, Approved, Proposed, Rejected};
    match (plan.status, wanted) {
        (Proposed, Approved | Rejected) | (Approved, Applying | Rejected) => Ok(()),
        (status, Applying) => {
            Err(GateError::PlanNotApplicable { plan: plan.id, status, wanted: PlanStatus::Applied })
        }
        (status, _) => Err(GateError::PlanNotApplicable { plan: plan.id, status, wanted }),
    }
}

fn as_reviewer(plan: &Plan, scope: &Scope, action: &str) -> Result<(), GateError> {
    if !holds_review(plan, scope) {
        return Err(missing(plan, action, REVIEW.into()));
    }
    if !may_read(plan, scope) {
        let reason = "it names resources that this user may not read".into();
        return Err(GateError::OutOfScope { tool: format!("{action} plan {}", plan.id), reason });
    }
    Ok(())
}

/// An `approver` capability speaks for its own tool alone, and not for other steps beside it.
fn holds_review(plan: &Plan, scope: &Scope) -> bool {
    scope.holds(REVIEW)
        || matches!((&plan.steps[..], &plan.approver_needs[..]), ([_], [approver]) if scope.has(approver))
}

fn is_proposer(plan: &Plan, scope: &Scope) -> bool {
    plan.proposer == scope.actor()
}

fn may_read(plan: &Plan, scope: &Scope) -> bool {
    plan.steps.iter().all(|step| may_read_step(step, scope))
}

fn may_read_step(step: &Step, scope: &Scope) -> bool {
    step.targets.iter().all(|target| scope.may_read(&target.resource))
}

fn missing(plan: &Plan, action: &str, capability: Capability) -> GateError {
    GateError::MissingCapability { action: format!("{action} plan {}", plan.id), capability }
}
