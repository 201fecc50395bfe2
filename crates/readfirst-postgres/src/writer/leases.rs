use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use readfirst::Id;

use crate::pool::Pool;

/// A row that is locked is being ended or expired, and waiting for it could deadlock.
const RENEW: &str = "
    update readfirst.calls set lease = clock_timestamp() + $2::float8 * interval '1 second'
    where id = any (array(
        select id from readfirst.calls where id = any ($1::text[]::uuid[]) and lease is not null
        for update skip locked
    )) and set_config('synchronous_commit', 'off', true) = 'off'";

/// The attempts that this store began and has not ended.
#[derive(Clone)]
pub(crate) struct Leases {
    pub(super) length: Duration,
    held: Arc<Mutex<HashSet<Id>>>,
}

impl Leases {
    pub(crate) fn new(length: Duration) -> Self {
        Self { length, held: Arc::default() }
    }

    fn held(&self) -> MutexGuard<'_, HashSet<Id>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn hold(&self, call: Id) {
        self.held().insert(call);
    }

    pub(super) fn release(&self, call: Id) {
        self.held().remove(&call);
    }

    pub(crate) async fn keep_renewing(self, pool: Pool) {
        loop {
            tokio::time::sleep(self.length / 4).await;
            let calls: Vec<_> = self.held().iter().map(Id::to_string).collect();
            if !calls.is_empty()
                && let Err(fault) = pool.query(RENEW, &[&calls, &self.length.as_secs_f64()]).await
            {
                tracing::warn!(%fault, "the leases of running writes could not be renewed");
            }
        }
    }
}
