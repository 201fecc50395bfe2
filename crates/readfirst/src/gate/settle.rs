//! Finding out what became of unknown writes.

use std::time::Duration;

use serde_json::Value;

use super::Gate;
use super::call::Call;
use super::current::{Current, guarded};
use super::runtime::within;
use super::trace::Trace;
use crate::arguments::secrets::MASK;
use crate::data::id::Id;
use crate::data::query::Query;
use crate::data::record::Record;
use crate::data::row::{Finding, Row, Settlement, Status};
use crate::data::scope::Scope;
use crate::store::{Event, StoreError};

/// How long a `reconcile` hook may take, if its tool has no `timeout`.
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(30);

const WITHHELD: &str = "Done. Its result is not kept, since it may repeat a redacted value.";

/// Why a write could not be settled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettleError {
    /// The store has no such call.
    #[error("there is no call {0}")]
    NotFound(Id),
    /// It is still running, or its outcome is already known.
    #[error("only an unknown write can be settled, and this one is {0}")]
    NotUnknown(Status),
    /// It could still land, for this much longer.
    #[error("the write could still land, so \"did not happen\" counts only in {} s", .0.as_secs() + 1)]
    TooSoon(Duration),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Gate {
    /// Every write whose outcome is unknown, of every tenant, newest first.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn unsettled(&self) -> Result<Vec<Row>, StoreError> {
        self.audit(Query::new().all_tenants().status(Status::Unknown).limit(usize::MAX)).await
    }

    /// Records what the person `by` found out about the unknown write `call`, and frees its resources.
    ///
    /// # Errors
    /// If it is not unknown, or is said not to have happened while it still could.
    pub async fn settle(&self, call: Id, finding: Finding, by: &str) -> Result<Row, SettleError> {
        let row = self.row(call).await?;
        if row.status != Status::Unknown {
            return Err(SettleError::NotUnknown(row.status));
        }
        if let (Finding::DidNotHappen, Some(left)) = (&finding, self.grace_left(&row)) {
            return Err(SettleError::TooSoon(left));
        }
        let settled = self.record_finding(&row, finding, by).await?;
        let row = self.row(call).await?;
        if settled { Ok(row) } else { Err(SettleError::NotUnknown(row.status)) }
    }

    /// Asks the `reconcile` hook of each unknown write what happened, and returns how many that
    /// settled. Run it at start-up and now and then.
    ///
    /// # Errors
    /// If the store fails. A hook that fails leaves its write unknown.
    pub async fn reconcile(&self) -> Result<usize, StoreError> {
        let mut settled = 0;
        for row in self.unsettled().await? {
            settled += usize::from(self.reconcile_row(&row, None).await?);
        }
        Ok(settled)
    }

    /// Asks about one write, and says whether it is settled now. The hook sees the first attempt's
    /// arguments and key, and the state of `asking` only if that acts for the same person.
    pub(super) async fn reconcile_row(
        &self,
        row: &Row,
        asking: Option<(&Trace, &Record)>,
    ) -> Result<bool, StoreError> {
        let tool = self.0.registry.named(&row.tool).map(|tool| &self.0.registry.tools[tool]);
        let Some((tool, hook)) = tool.and_then(|tool| Some((tool, tool.runner.reconcile.as_ref()?))) else {
            return Ok(false);
        };
        let asking = asking.filter(|(trace, _)| trace.scope().actor() == row.origin.actor);
        // Only a call with the same arguments has told its trace which values to remove.
        let can_scrub =
            !row.arguments.contains(MASK) || asking.is_some_and(|(_, call)| call.digest == row.digest);
        let trace = match asking {
            Some((trace, _)) => trace.clone(),
            None => self.ungrounded(Scope::new(&row.origin.actor).tenant(&row.origin.tenant)),
        };
        let Ok(Value::Object(mut arguments)) = serde_json::from_str(&row.arguments) else { return Ok(false) };
        arguments.retain(|_, argument| !argument.to_string().contains(MASK));
        // Taken before asking: an answer from inside the grace period does not improve with age.
        let could_still_land = self.grace_left(row).is_some();
        let call = Call::new(trace.clone(), row.record.clone(), trace.reserve(1), false);
        let asked = guarded(Current::Call(call.clone()), async { hook(call, arguments.into()).await });
        let limit =
            tool.declaration.timeout.map_or(RECONCILE_TIMEOUT, |timeout| timeout.max(RECONCILE_TIMEOUT));
        let finding = match within(limit, asked).await {
            Some(Ok(Ok(Some(_)))) if !can_scrub => Finding::Happened(WITHHELD.into()),
            Some(Ok(Ok(Some(result)))) => Finding::Happened(trace.inner.secrets.scrub_value(result)),
            Some(Ok(Ok(None))) if !could_still_land => Finding::DidNotHappen,
            Some(Ok(Ok(None))) => return Ok(false),
            _ => {
                tracing::warn!(readfirst.call.id = %row.id, gen_ai.tool.name = %row.tool, "reconcile gave no answer");
                return Ok(false);
            }
        };
        self.record_finding(row, finding, "(reconcile)").await.map(|_| true)
    }

    pub(super) async fn record_finding(
        &self,
        row: &Row,
        finding: Finding,
        by: &str,
    ) -> Result<bool, StoreError> {
        let settlement = Settlement { finding, by: by.into(), at: self.now() };
        Ok(self.0.store.amend(&row.record, Event::Settled(settlement)).await?.is_some())
    }

    fn grace_left(&self, row: &Row) -> Option<Duration> {
        let left = (row.stopped() + self.0.settings.grace).since(self.now());
        (!left.is_zero() && !self.0.settings.grace.is_zero()).then_some(left)
    }

    async fn row(&self, call: Id) -> Result<Row, SettleError> {
        self.audit(Query::new().all_tenants().id(call)).await?.pop().ok_or(SettleError::NotFound(call))
    }
}
