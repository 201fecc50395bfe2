//! What time does to a stored plan: one that waits expires, and one whose applier fell silent ends.

use super::Gate;
use crate::data::id::Id;
use crate::data::plan::{Plan, PlanQuery, StepOutcome};
use crate::data::query::Query;
use crate::store::StoreError;

/// How many plans or rows are fetched at once.
pub(crate) const PAGE: usize = 500;

impl Gate {
    pub(crate) async fn stored_plan(&self, id: Id) -> Result<Option<Plan>, StoreError> {
        Ok(self.0.store.plans(&PlanQuery { id: Some(id), ..PlanQuery::new() }).await?.pop())
    }

    /// `plan`, ended in the store if its deadline has passed.
    pub(crate) async fn up_to_date(&self, mut plan: Plan) -> Result<Plan, StoreError> {
        while plan.is_overdue(self.now()) {
            self.recover_outcomes(&mut plan).await?;
            let lapsed = plan.lapsed(self.now());
            if self.0.store.replace_plan(lapsed.clone()).await? {
                return Ok(lapsed);
            }
            plan = self.stored_plan(plan.id).await?.unwrap_or(lapsed);
        }
        Ok(plan)
    }

    /// Ends the overdue plans of one tenant or of all, and counts them.
    pub(crate) async fn lapse_due(&self, tenant: Option<String>) -> Result<usize, StoreError> {
        let mut page = PlanQuery { tenant, due: Some(self.now()), ..PlanQuery::new().limit(PAGE) };
        let mut ended = 0;
        loop {
            let plans = self.0.store.plans(&page).await?;
            let Some(last) = plans.last() else { return Ok(ended) };
            page = page.after(last);
            for plan in plans {
                ended += usize::from(!self.up_to_date(plan).await?.status.is_open());
            }
        }
    }

    /// Fills in each step's outcome from its audit row, which is durable before the step runs.
    pub(crate) async fn recover_outcomes(&self, plan: &mut Plan) -> Result<(), StoreError> {
        let mut page = Query::new().tenant(plan.tenant.as_str()).plan(plan.id).limit(PAGE);
        while plan.applier().is_some() {
            let rows = self.0.store.rows(&page).await?;
            for row in &rows {
                let index = row.step.and_then(|number| (number as usize).checked_sub(1));
                if let Some(step) = index.and_then(|index| plan.steps.get_mut(index)) {
                    step.outcome = Some(StepOutcome::of(row));
                }
            }
            let Some(last) = rows.get(PAGE - 1) else { break };
            page = page.after(last);
        }
        Ok(())
    }
}
