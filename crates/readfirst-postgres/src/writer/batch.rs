//! Steps that go to the server together.

use std::collections::HashSet;
use std::time::Duration;

use readfirst::Id;
use serde::Serialize;
use tokio_postgres::Row;

use super::step::Step;
use crate::error::Fault;
use crate::pool::Pool;

const WRITE: &str = "
    select * from readfirst.write($1, $2, $3, $4::float8 * interval '1 second', $5::text::jsonb, $6::text::jsonb)";

const MOST_STEPS: usize = 512;
const MOST_BYTES: usize = 1 << 20;

/// No two of its steps share a call or a name, so the server may take them in any order.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) steps: usize,
    additions: Vec<String>,
    amendments: Vec<String>,
    bytes: usize,
    taken: HashSet<Id>,
    /// Which of 64 advisory locks guard its names, one bit each. A lock for each name would
    /// overflow the server's lock table.
    locks: u64,
    durable: bool,
    flush: bool,
}

#[derive(Serialize)]
struct Placed<'a> {
    place: usize,
    #[serde(flatten)]
    step: &'a Step<'a>,
}

impl Batch {
    /// A batch that only makes everything before it durable.
    pub(super) fn flush() -> Self {
        Self { durable: true, flush: true, ..Self::default() }
    }

    /// Adds a step on `call` and `names`, if there is room and they are free.
    pub(super) fn add<'a>(
        &mut self,
        call: Id,
        names: Vec<Id>,
        durable: bool,
        step: impl FnOnce() -> Result<Step<'a>, Fault>,
    ) -> Result<bool, Fault> {
        let full = self.steps == MOST_STEPS || self.bytes >= MOST_BYTES;
        if full || names.iter().chain([&call]).any(|name| self.taken.contains(name)) {
            return Ok(false);
        }
        let step = step()?;
        let json = serde_json::to_string(&Placed { place: self.steps, step: &step })?;
        self.steps += 1;
        self.bytes += json.len();
        self.durable |= durable;
        self.locks = names.iter().fold(self.locks, |bits, &name| bits | 1 << (u128::from(name) % 64));
        self.taken.extend(names.into_iter().chain([call]));
        if matches!(step, Step::Amend { .. }) { &mut self.amendments } else { &mut self.additions }
            .push(json);
        Ok(true)
    }

    /// One answer for each step, in their order.
    pub(super) async fn send(&self, pool: &Pool, lease: Duration) -> Result<Vec<Row>, Fault> {
        let locks: Vec<i32> = (0..64).filter(|lock| self.locks >> lock & 1 == 1).collect();
        let [additions, amendments] = [&self.additions, &self.amendments]
            .map(|steps| (!steps.is_empty()).then(|| format!("[{}]", steps.join(","))));
        let lease = lease.as_secs_f64();
        let mut answers = pool
            .query_once(WRITE, &[&self.durable, &self.flush, &locks, &lease, &additions, &amendments])
            .await?;
        if answers.len() != self.steps {
            return Err(Fault::damaged("a batch was not answered step for step"));
        }
        answers.sort_by_cached_key(|answer| answer.try_get::<_, i32>("place").ok());
        Ok(answers)
    }
}
