//! Steps that go to the server together.

use std::collections::HashSet;
use std::time::Duration;

use readfirst::Id;
use tokio_postgres::Row;

use super::step::Step;
use super::tuple::{Field, Tuple, Uuid, fields};
use crate::error::Fault;
use crate::pool::{Parameters, Pool};

const WRITE: &str = "select * from readfirst.write($1, $2, $3, $4::float8 * interval '1 second', $5, $6, $7)";

const MOST_STEPS: usize = 512;
const MOST_BYTES: usize = 1 << 20;

/// No two of its steps share a call or a name, so the server may take them in any order.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) steps: usize,
    probes: Vec<Tuple>,
    additions: Vec<Tuple>,
    amendments: Vec<Tuple>,
    bytes: usize,
    taken: HashSet<Uuid>,
    /// Which of 64 advisory locks guard its names, one bit each. A lock for each name would
    /// overflow the server's lock table.
    locks: u64,
    durable: bool,
    flush: bool,
}

impl Batch {
    /// A batch that only makes everything before it durable.
    pub(super) fn flush() -> Self {
        Self { durable: true, flush: true, ..Self::default() }
    }

    /// Adds a step on `call` and `names`, if there is room and they are free.
    pub(super) fn add(
        &mut self,
        call: Id,
        names: &[Uuid],
        durable: bool,
        step: impl FnOnce() -> Result<Step, Fault>,
    ) -> Result<bool, Fault> {
        let (full, call) = (self.steps == MOST_STEPS || self.bytes >= MOST_BYTES, Uuid(call));
        if full || names.iter().chain([&call]).any(|name| self.taken.contains(name)) {
            return Ok(false);
        }
        let (step, place) = (step()?, self.steps as i32);
        let placed = |rest: Vec<Field>| Tuple(fields![place].into_iter().chain(rest).collect());
        self.probes.extend(step.probe.map(placed));
        self.additions.extend(step.addition.map(placed));
        self.amendments.extend(step.amendment.map(placed));
        self.steps += 1;
        self.bytes += step.bytes;
        self.durable |= durable;
        self.locks = names.iter().fold(self.locks, |bits, name| bits | 1 << (u128::from(name.0) % 64));
        self.taken.extend(names.iter().chain([&call]));
        Ok(true)
    }

    /// The last answer to each step, in their order. A row that is only logged gets none.
    pub(super) async fn send(&self, pool: &Pool, lease: Duration) -> Result<Vec<Option<Row>>, Fault> {
        let locks: Vec<i32> = (0..64).filter(|lock| self.locks >> lock & 1 == 1).collect();
        let Self { durable, flush, probes, additions, amendments, .. } = self;
        let parameters: Parameters<'_> =
            &[durable, flush, &locks, &lease.as_secs_f64(), probes, additions, amendments];
        let mut answers = vec![None; self.steps];
        for answer in pool.query_once(WRITE, parameters).await? {
            if let Some(last) = answers.get_mut(answer.try_get::<_, i32>("place")? as usize) {
                *last = Some(answer);
            }
        }
        if answers.iter().flatten().count() != probes.len() + amendments.len() {
            return Err(Fault::damaged("a batch was not answered step for step"));
        }
        Ok(answers)
    }
}
