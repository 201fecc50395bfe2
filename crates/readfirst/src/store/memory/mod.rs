mod log;
mod marks;
mod plans;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use self::log::Log;
use self::marks::Marks;
use self::plans::Plans;
use super::{Answer, Applied, Event, Identity, Seq, Standing, Store, StoreError};
use crate::data::id::{Id, random};
use crate::data::plan::{Plan, PlanQuery};
use crate::data::query::Query;
use crate::data::record::Record;
use crate::data::resource::Resource;
use crate::data::row::{Claim, Row};
use crate::data::time::Timestamp;
use crate::sync::{Padded, lock};

const LOGS: usize = 8;

/// How long a row that prevents a duplicate is kept when memory runs short.
const RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

/// A store that lives and dies with its process. Clones share one store.
///
/// It stays bounded, and only ever errs towards refusing:
///
/// - Plain rows are dropped oldest first. By default a trace can count on its last 8 MiB, which is
///   about 10,000 small calls.
/// - Unsettled rows are never dropped, and rows that prevent a duplicate are kept for at least a
///   day. If those fill four times the capacity, writes get `audit_unavailable`.
/// - The last write is remembered for at least the 250,000 most recently written resources. A read
///   older than all of those is stale.
/// - Ended plans are dropped oldest first, and open plans never.
#[derive(Clone)]
pub struct Memory(Arc<Inner>);

// Locks are taken in the order of these fields: marks (by shard), then one log.
struct Inner {
    identity: Identity,
    clock: Padded<AtomicU64>,
    marks: Marks,
    logs: [Padded<Mutex<Log>>; LOGS],
    plans: Mutex<Plans>,
}

impl Memory {
    /// An empty store with room for 64 MiB of rows.
    #[must_use]
    pub fn new() -> Self {
        Self::with_capacity(64 << 20)
    }

    /// An empty store with room for about `bytes` of rows, of which one trace may use an eighth.
    #[must_use]
    pub fn with_capacity(bytes: usize) -> Self {
        let secret = (u128::from(random()) << 64 | u128::from(random())).to_le_bytes();
        Self(Arc::new(Inner {
            identity: Identity { id: Id::mint(), secret },
            clock: Padded::default(),
            marks: Marks::new(),
            logs: std::array::from_fn(|_| Padded(Mutex::new(Log::new(bytes / LOGS)))),
            plans: Mutex::new(Plans::new(bytes.saturating_mul(4))),
        }))
    }
}

impl Inner {
    fn log_of(&self, call: Id) -> MutexGuard<'_, Log> {
        lock(&self.logs[call.shard(LOGS)])
    }

    fn now(&self) -> Seq {
        Seq(self.clock.load(Ordering::SeqCst))
    }

    fn stand(&self, record: &Arc<Record>, passes: &[Id], begin: bool) -> Result<Standing, StoreError> {
        let mut marks = self.marks.lock(record);
        // Most writes begin, so the holds are taken as they are checked, and given back if not.
        let mut holder = None;
        record.claims().for_each(|name| holder = holder.or(marks.hold(name, record.id, passes)));
        let standing = match holder {
            None => Ok(Standing::of(record, self.now(), |resource| marks.written(resource))),
            Some(holder) => self.held_by(holder),
        };
        let opened = match standing {
            Ok(Standing::Clear { .. }) if begin => self.log_of(record.id).open(record).map(|()| true),
            _ => Ok(false),
        };
        if !matches!(opened, Ok(true)) {
            std::hint::cold_path();
            record.claims().for_each(|name| marks.update(name, Some(record.id), None));
        }
        opened.and(standing)
    }

    #[cold]
    fn held_by(&self, holder: Id) -> Result<Standing, StoreError> {
        let row = self.log_of(holder).get(holder).cloned();
        row.map(|row| Standing::Held(Box::new(row))).ok_or_else(|| StoreError::new("a hold has no row"))
    }

    /// Removes the settled rows from before `before` that still hold something.
    #[cold]
    fn expire(&self, log: &Mutex<Log>, before: Timestamp) -> u64 {
        let mut removed = 0;
        let old = lock(log).holding_before(before);
        for record in old {
            let mut marks = self.marks.lock(&record);
            removed += u64::from(lock(log).remove(record.id));
            record.claims().for_each(|name| marks.update(name, Some(record.id), None));
        }
        removed
    }
}

impl Store for Memory {
    fn identity(&self) -> Identity {
        self.0.identity
    }

    fn clock(&self) -> Answer<Seq> {
        Answer::ready(Ok(self.0.now()))
    }

    fn written(&self, tenant: &str, resources: &[Resource]) -> Answer<Vec<Seq>> {
        let tenant = tenant.into();
        Answer::ready(Ok(resources.iter().map(|resource| self.0.marks.written(&tenant, resource)).collect()))
    }

    fn begin(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing> {
        Answer::ready(self.0.stand(record, passes, true).or_else(|_full| {
            self.0.expire(&self.0.logs[record.id.shard(LOGS)], record.started - RETENTION);
            self.0.stand(record, passes, true)
        }))
    }

    fn probe(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing> {
        Answer::ready(self.0.stand(record, passes, false))
    }

    fn amend(&self, record: &Arc<Record>, event: Event) -> Answer<Option<Seq>> {
        let mut marks = self.0.marks.lock(record);
        let at = self.0.log_of(record.id).amend(record.id, |row| {
            let wrote = match row.apply(event) {
                Applied::Ignored => return None,
                Applied::Saved => None,
                Applied::Wrote => Some(Seq(self.0.clock.fetch_add(1, Ordering::SeqCst) + 1)),
            };
            for Claim { name, changes, held } in row.claim_states() {
                marks.update(name, (!held).then_some(record.id), wrote.filter(|_| changes));
            }
            Some(wrote.unwrap_or_else(|| self.0.now()))
        });
        Answer::ready(Ok(at))
    }

    fn log(&self, row: Row) {
        self.0.log_of(row.id).add(row);
    }

    fn rows(&self, query: &Query) -> Answer<Vec<Row>> {
        let mut rows = Vec::new();
        for log in &self.0.logs {
            let log = lock(log);
            let found = log.rows().filter(|row| query.matches(row)).collect();
            rows.extend(newest(found, query.limit, |row: &&Row| (row.started, row.id)).into_iter().cloned());
        }
        Answer::ready(Ok(newest(rows, query.limit, |row| (row.started, row.id))))
    }

    fn prune(&self, before: Timestamp) -> Answer<u64> {
        lock(&self.0.plans).prune(before);
        let prune = |log: &Padded<Mutex<Log>>| self.0.expire(log, before) + lock(log).prune(before);
        Answer::ready(Ok(self.0.logs.iter().map(prune).sum()))
    }

    fn flush(&self) -> Answer<()> {
        Answer::ready(Ok(()))
    }

    fn add_plan(&self, plan: Plan, sealed: String) -> Answer<Plan> {
        Answer::ready(lock(&self.0.plans).add(plan, sealed))
    }

    fn replace_plan(&self, plan: Plan) -> Answer<bool> {
        Answer::ready(Ok(lock(&self.0.plans).replace(plan)))
    }

    fn sealed(&self, plan: Id) -> Answer<Option<String>> {
        Answer::ready(Ok(lock(&self.0.plans).sealed(plan)))
    }

    fn plans(&self, query: &PlanQuery) -> Answer<Vec<Plan>> {
        Answer::ready(Ok(lock(&self.0.plans).find(query)))
    }
}

fn newest<T>(mut items: Vec<T>, limit: usize, key: impl Fn(&T) -> (Timestamp, Id)) -> Vec<T> {
    items.sort_by_key(|item| std::cmp::Reverse(key(item)));
    items.truncate(limit);
    items
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Memory").field(&self.0.identity.id).finish()
    }
}
