//! The applier's claim on a plan. While it is renewed, nobody else takes the plan for abandoned.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::task::JoinHandle;

use crate::data::id::Id;
use crate::data::plan::{Move, Plan, PlanStatus};
use crate::data::time::Timestamp;
use crate::gate::{Gate, runtime};
use crate::store::StoreError;

/// Renews itself until it is dropped, on the library's thread, so a step that blocks does not lose it.
pub(super) struct Lease {
    claim: Arc<Claim>,
    renewing: JoinHandle<()>,
}

struct Claim {
    gate: Gate,
    plan: Id,
    /// The deadline that the store is known to have, or zero once the plan has ended without us.
    deadline: AtomicU64,
}

impl Lease {
    /// For the applier whose update made `plan` applying.
    pub(super) fn keep(gate: &Gate, plan: &Plan) -> Self {
        let deadline = AtomicU64::new(plan.deadline.as_micros());
        let claim = Arc::new(Claim { gate: gate.clone(), plan: plan.id, deadline });
        let renewed = claim.clone();
        let renewing = runtime::own().spawn(async move {
            loop {
                runtime::sleep(renewed.interval()).await;
                renewed.renew().await;
            }
        });
        Self { claim, renewing }
    }

    /// Whether another step may begin. Close to the deadline, only the store can say.
    pub(super) async fn is_held(&self) -> bool {
        let deadline = Timestamp::from_micros(self.claim.deadline.load(Ordering::Acquire));
        self.claim.gate.now() + self.claim.interval() < deadline || self.claim.renew().await
    }

    /// Records the outcomes in `ran` and the `last` move. A plan that has already been ended for
    /// its silence takes the outcomes and keeps its status.
    pub(super) async fn end(self, ran: &Plan, last: Move) -> Result<Plan, StoreError> {
        self.renewing.abort();
        let mut next = ran.moved(last.clone());
        while !self.claim.gate.0.store.replace_plan(next.clone()).await? {
            let Some(stored) = self.claim.gate.stored_plan(ran.id).await? else { break };
            let stored = Plan { steps: next.steps, ..stored };
            next = match stored.status {
                PlanStatus::Applying => stored.moved(last.clone()),
                _ => Plan { revision: stored.revision + 1, ..stored },
            };
        }
        Ok(next)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewing.abort();
    }
}

impl Claim {
    fn interval(&self) -> Duration {
        (self.gate.0.settings.plan_lease / 3).max(Duration::from_millis(1))
    }

    async fn renew(&self) -> bool {
        self.extend().await.unwrap_or_else(|error| {
            tracing::warn!(readfirst.plan.id = %self.plan, %error, "a plan's lease was not renewed");
            false
        })
    }

    /// A plan becomes applying only once, so one that still is can only be ours.
    async fn extend(&self) -> Result<bool, StoreError> {
        let ours = |plan: &Plan| plan.status == PlanStatus::Applying;
        while let Some(plan) = self.gate.stored_plan(self.plan).await?.filter(ours) {
            let deadline = self.gate.now() + self.gate.0.settings.plan_lease;
            if self.gate.0.store.replace_plan(Plan { deadline, revision: plan.revision + 1, ..plan }).await? {
                self.deadline.store(deadline.as_micros(), Ordering::Release);
                return Ok(true);
            }
        }
        self.deadline.store(0, Ordering::Release);
        Ok(false)
    }
}
