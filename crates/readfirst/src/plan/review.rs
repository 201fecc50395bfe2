//! Finding plans, and telling a reviewer whether their evidence still stands.

use serde::Serialize;

use super::access::{may_see, shown_to};
use crate::data::error::GateError;
use crate::data::id::Id;
use crate::data::plan::{Plan, PlanQuery, PlanStatus, Step};
use crate::data::record::{Ground, Target};
use crate::data::resource::{Needs, Resource};
use crate::data::scope::Scope;
use crate::gate::Gate;
use crate::gate::plans::PAGE;
use crate::store::StoreError;

/// A plan, and whether what it rested on has changed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The plan.
    pub plan: Plan,
    /// One entry for each step. They are all empty once the plan is no longer waiting.
    pub evidence: Vec<Evidence>,
}

/// What has become of the resources that one step rested on.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Those written through a gate since the planner saw them, or whose version now differs.
    pub changed: Vec<Resource>,
    /// Those with no such write, which were seen at a version that this gate cannot ask for again.
    pub unchecked: Vec<Resource>,
}

impl Review {
    /// Whether any step's evidence has changed, so that applying would end in `stale_read`.
    #[must_use]
    pub fn is_stale(&self) -> bool {
        self.evidence.iter().any(|evidence| !evidence.changed.is_empty())
    }
}

impl Gate {
    /// One page of the plans that `scope` may see, newest first. A short page is the last.
    ///
    /// It reads every plan that the query matches until the page is full. For someone who is not a
    /// reviewer, narrow it by [`proposer`](PlanQuery::proposer).
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn plans(&self, scope: &Scope, query: PlanQuery) -> Result<Vec<Plan>, StoreError> {
        let wanted = PlanQuery { tenant: Some(scope.tenant_name().into()), ..query };
        if wanted.status.is_some_and(|status| !status.is_open()) {
            // The store still files an overdue plan under the status that it had.
            self.lapse_due(wanted.tenant.clone()).await?;
        }
        let (mut page, mut found) = (wanted.clone().limit(wanted.limit.min(PAGE)), Vec::new());
        while found.len() < wanted.limit {
            let plans = self.0.store.plans(&page).await?;
            let next = plans.get(page.limit - 1).map(|last| page.clone().after(last).limit(PAGE));
            for plan in plans.into_iter().filter(|plan| may_see(plan, scope)) {
                let plan = self.up_to_date(plan).await?;
                if wanted.matches(&plan) && found.len() < wanted.limit {
                    found.push(self.show(plan, scope));
                }
            }
            let Some(next) = next else { break };
            page = next;
        }
        Ok(found)
    }

    /// One plan, with what has become of each step so far.
    ///
    /// # Errors
    /// `plan_not_found`, also for a plan that `scope` may not see; or `audit_unavailable`.
    pub async fn plan(&self, scope: &Scope, plan: Id) -> Result<Plan, GateError> {
        let mut found = self.find_plan(scope, plan).await?;
        if !may_see(&found, scope) {
            return Err(GateError::PlanNotFound { plan });
        }
        // The rows are ahead of a plan in progress, and an unknown step may have been settled since.
        if matches!(found.status, PlanStatus::Applying | PlanStatus::Failed) {
            self.recover_outcomes(&mut found).await?;
        }
        Ok(self.show(found, scope))
    }

    /// One plan as a reviewer should see it: with whether each step's evidence has changed.
    ///
    /// # Errors
    /// As for [`plan`](Self::plan).
    pub async fn review(&self, scope: &Scope, plan: Id) -> Result<Review, GateError> {
        let plan = self.plan(scope, plan).await?;
        let mut evidence = vec![Evidence::default(); plan.steps.len()];
        if !matches!(plan.status, PlanStatus::Proposed | PlanStatus::Approved) {
            return Ok(Review { plan, evidence });
        }
        let resources: Vec<_> = plan.steps.iter().flat_map(grounds).map(|(name, _)| name.clone()).collect();
        let mut written = self.0.store.written(&plan.tenant, &resources).await?.into_iter();
        let trace = self.trace(scope.clone());
        for (step, evidence) in plan.steps.iter().zip(&mut evidence) {
            for (resource, ground) in grounds(step) {
                let list = match written.next() {
                    Some(last) if last <= ground.at => match trace.version(resource).await {
                        Ok(now) if now == ground.version => continue,
                        Ok(Some(_)) => &mut evidence.changed,
                        Ok(None) | Err(_) => &mut evidence.unchecked,
                    },
                    _ => &mut evidence.changed,
                };
                list.push(resource.clone());
            }
        }
        Ok(Review { plan, evidence })
    }

    /// Ends every tenant's overdue plans, which erases their redacted values, and returns how many.
    /// An overdue plan cannot be approved or applied in any case, but it ends only when something
    /// looks at it, so call this now and then.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub async fn expire_plans(&self) -> Result<usize, StoreError> {
        self.lapse_due(None).await
    }

    pub(super) fn show(&self, plan: Plan, scope: &Scope) -> Plan {
        shown_to(plan, scope, self.0.settings.self_approval)
    }

    /// The plan of `scope`'s tenant, whoever asks.
    pub(super) async fn find_plan(&self, scope: &Scope, plan: Id) -> Result<Plan, GateError> {
        let stored = self.stored_plan(plan).await?.filter(|stored| stored.tenant == scope.tenant_name());
        Ok(self.up_to_date(stored.ok_or(GateError::PlanNotFound { plan })?).await?)
    }
}

fn grounds(step: &Step) -> impl Iterator<Item = (&Resource, &Ground)> {
    let rested_on = step.targets.iter().filter(|target| target.needs != Needs::Nothing);
    rested_on.filter_map(|Target { resource, ground, .. }| Some((resource, ground.as_ref()?)))
}
