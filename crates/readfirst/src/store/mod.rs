//! Where rows, holds, write sequence numbers and plans are kept.
//!
//! Most programs only pick a store: [`Memory`], or one from `readfirst-sqlite` or
//! `readfirst-postgres`. The rest of this module is for writing another.

mod answer;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod memory;

use std::sync::Arc;

pub use self::answer::{Answer, StoreError};
pub use self::memory::Memory;
pub use crate::data::event::{Applied, Event};
use crate::data::id::Id;
use crate::data::plan::{Plan, PlanQuery};
use crate::data::query::Query;
use crate::data::record::Record;
use crate::data::resource::{Needs, Resource};
use crate::data::row::Row;
pub use crate::data::time::Seq;
use crate::data::time::Timestamp;

/// The record that a gate keeps, shared by every gate and process that opens it.
///
/// A store holds no rules. It keeps four things, each apart by tenant:
///
/// - **rows**, changed only through [`Row::apply`];
/// - **holds**: for each row, the names in [`Row::holds`];
/// - **the last write** to each resource, as a [`Seq`];
/// - **plans**.
///
/// # What every method promises
///
/// - It never blocks. The work is under way when it returns, and is carried out whether or not
///   the [`Answer`] is awaited.
/// - Its answer comes, or fails, in bounded time, and needs no particular runtime to be awaited.
/// - It takes any text: names and arguments come from models, and may hold a NUL.
///
/// # Leases
///
/// A store that outlives its process renews a lease on each attempt that it began, at least until
/// it is given [`Event::Ended`] for it or is dropped. Before
/// [`begin`](Self::begin), [`probe`](Self::probe) or [`rows`](Self::rows) report a row whose lease
/// has run out, they apply [`Event::Expired`] to it.
pub trait Store: Send + Sync + 'static {
    /// What tells this store from others. It never changes.
    fn identity(&self) -> Identity;

    /// The present place in the write sequence. It is at least every number given so far, and
    /// below every number given later, even after a power cut.
    fn clock(&self) -> Answer<Seq>;

    /// The last write to each of `resources`, or zero. A store that has forgotten may answer with
    /// a later number, never an earlier one.
    fn written(&self, tenant: &str, resources: &[Resource]) -> Answer<Vec<Seq>>;

    /// Begins a write, in one atomic step.
    ///
    /// If a row that is not in `passes` holds one of the record's [`claims`](Record::claims), the
    /// answer is that row. Otherwise it is [`Standing::of`] the record; and if that is
    /// [`Clear`](Standing::Clear), [`Row::attempting`] and its holds are durable before the answer
    /// comes.
    fn begin(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing>;

    /// What [`begin`](Self::begin) would answer, without beginning.
    fn probe(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing>;

    /// Applies `event` to the row of `record` and does what [`Applied`] says, in one atomic step.
    /// The answer is the clock after that step, or `None` if the event was ignored or there is no
    /// such row.
    ///
    /// [`Event::Ended`] need only survive the death of the process. Losing it to a power cut leaves
    /// the row unknown, which is safe. Other events are durable before the answer comes.
    fn amend(&self, record: &Arc<Record>, event: Event) -> Answer<Option<Seq>>;

    /// Adds the row of a call that holds nothing, such as a read or a refusal, without waiting for
    /// the disk. It is dropped if a row has its id.
    fn log(&self, row: Row);

    /// The rows that `query` asks for, counting all that this store has been given.
    fn rows(&self, query: &Query) -> Answer<Vec<Row>>;

    /// Removes the settled rows that started before `before`, with their holds, and the ended
    /// plans created before it. Answers with the number of rows.
    fn prune(&self, before: Timestamp) -> Answer<u64>;

    /// Answers once everything that it has been given is durable. Dropping a store does the same.
    fn flush(&self) -> Answer<()>;

    /// Stores a plan durably, and `sealed` apart from it. If an open plan of its tenant has the same
    /// fingerprint, stores nothing. Answers with whichever plan is now stored.
    fn add_plan(&self, plan: Plan, sealed: String) -> Answer<Plan>;

    /// Durably replaces the plan of this id if its stored revision is one below `plan`'s, and
    /// answers whether it was. When a plan ends, what was sealed with it is erased.
    fn replace_plan(&self, plan: Plan) -> Answer<bool>;

    /// What was sealed with an open plan: its whole arguments and its evidence.
    fn sealed(&self, plan: Id) -> Answer<Option<String>>;

    /// The plans that `query` asks for.
    fn plans(&self, query: &PlanQuery) -> Answer<Vec<Plan>>;
}

/// Two random values that a store makes once and keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// Tells whether a snapshot's sequence numbers are this store's.
    pub id: Id,
    /// Keys the digests of arguments. It is in no row.
    pub secret: [u8; 16],
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Identity").field("id", &self.id).finish_non_exhaustive()
    }
}

/// Whether a write may begin.
#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    /// Nothing is in its way.
    Clear {
        /// The store's clock.
        at: Seq,
        /// Resources written since they were seen, which this write does not rest on.
        outdated: Vec<Resource>,
    },
    /// This row holds one of its claims.
    Held(Box<Row>),
    /// It rests on these resources, and they have been written since they were seen.
    Stale(Vec<Resource>),
}

impl Standing {
    /// The standing of a write whose claims are free, given the clock and each resource's last write.
    pub fn of(record: &Record, at: Seq, mut written: impl FnMut(&Resource) -> Seq) -> Self {
        let (mut stale, mut outdated) = (Vec::new(), Vec::new());
        for target in &record.targets {
            if target.ground.as_ref().is_some_and(|ground| written(&target.resource) > ground.at) {
                let rests_on_it = target.needs != Needs::Nothing && record.warning.is_none();
                if rests_on_it { &mut stale } else { &mut outdated }.push(target.resource.clone());
            }
        }
        if stale.is_empty() { Self::Clear { at, outdated } } else { Self::Stale(stale) }
    }
}
