//! The one task that changes rows. Whatever has gathered while a batch was on its way goes as the
//! next batch: one statement, one round trip and at most one disk sync, in the order it was given.

mod job;
mod leases;
mod queue;
mod step;

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

pub(crate) use self::job::{Amend, Job};
pub(crate) use self::leases::Leases;
pub(crate) use self::queue::Queue;
use self::queue::Queued;
use self::step::Outcome;
pub(crate) use self::step::Stored;
use crate::error::{Fault, FaultKind};
use crate::pool::Pool;

const WRITE: &str =
    "select * from readfirst.write($1, $2, $3::float8 * interval '1 second', $4::text::jsonb)";

const BATCH_STEPS: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// How long rows wait between tries while the server is away and nobody asks for anything.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Writer {
    pool: Pool,
    leases: Leases,
    incoming: mpsc::UnboundedReceiver<Queued>,
    pending: VecDeque<Queued>,
    /// Whether the last thing committed may not have reached the disk.
    unsynced: bool,
}

#[derive(Default)]
struct Batch {
    steps: Vec<String>,
    bytes: usize,
    locks: u64,
    durable: bool,
}

impl Writer {
    pub(crate) fn new(pool: Pool, leases: Leases) -> (Self, Queue) {
        let (queue, incoming) = Queue::new();
        (Self { pool, leases, incoming, pending: VecDeque::new(), unsynced: false }, queue)
    }

    /// Works until `closing` is dropped, and then stores what is left.
    pub(crate) async fn run(mut self, mut closing: oneshot::Receiver<()>) {
        loop {
            tokio::select! {
                _ = &mut closing => break,
                Some(job) = self.incoming.recv() => self.pending.push_back(job),
                () = tokio::time::sleep(PAUSE), if !self.pending.is_empty() => {}
            }
            if let Err(fault) = self.drain().await {
                self.postpone(&fault);
            }
        }
        self.incoming.close();
        if let Err(fault) = self.close().await {
            tracing::error!(%fault, rows = self.pending.len(), "the audit store closed with rows unwritten");
        }
    }

    async fn close(&mut self) -> Result<(), Fault> {
        self.drain().await?;
        if self.unsynced {
            self.pending.push_back((Job::Flush(oneshot::channel().0), None));
        }
        self.drain().await
    }

    fn gather(&mut self) {
        self.pending.extend(std::iter::from_fn(|| self.incoming.try_recv().ok()));
    }

    async fn drain(&mut self) -> Result<(), Fault> {
        let mut retried = false;
        // How many more jobs go one by one, to find the one that the server cannot take.
        let mut suspects = 0_usize;
        loop {
            self.gather();
            if self.pending.is_empty() {
                return Ok(());
            }
            let batch = self.next_batch(if suspects > 0 { 1 } else { BATCH_STEPS });
            suspects = suspects.saturating_sub(1);
            match self.send(&batch).await {
                Ok(()) => retried = false,
                Err(fault) if fault.kind == FaultKind::Data && batch.steps.len() == 1 => self.abandon(&fault),
                Err(fault) if fault.kind == FaultKind::Data => suspects = batch.steps.len(),
                Err(fault) => {
                    self.pending
                        .iter_mut()
                        .take(batch.steps.len())
                        .for_each(|(job, _)| job.went_unanswered());
                    if fault.kind != FaultKind::Lost || std::mem::replace(&mut retried, true) {
                        return Err(fault);
                    }
                }
            }
        }
    }

    /// The steps of the first jobs, which stay pending until they are answered.
    fn next_batch(&mut self, most: usize) -> Batch {
        let mut batch = Batch::default();
        while batch.steps.len() < most
            && batch.bytes < BATCH_BYTES
            && let Some((job, _)) = self.pending.get(batch.steps.len())
        {
            match job.request() {
                Ok(Some(request)) => {
                    batch.bytes += request.json.len();
                    batch.locks |= request.locks;
                    batch.durable |= request.durable;
                    batch.steps.push(request.json);
                    if request.last {
                        break;
                    }
                }
                _ if !batch.steps.is_empty() => break,
                Ok(None) => {
                    if let Some((Job::Barrier(reply), _)) = self.pending.pop_front() {
                        job::send(reply, Ok(()));
                    }
                }
                Err(fault) => self.abandon(&fault),
            }
        }
        batch
    }

    async fn send(&mut self, batch: &Batch) -> Result<(), Fault> {
        if batch.steps.is_empty() {
            return Ok(());
        }
        let locks: Vec<i32> = (0..64).filter(|lock| batch.locks >> lock & 1 == 1).collect();
        let (lease, steps) = (self.leases.length.as_secs_f64(), format!("[{}]", batch.steps.join(",")));
        let answers = self.pool.query_once(WRITE, &[&batch.durable, &locks, &lease, &steps]).await?;
        let mut next = Vec::new();
        for (answer, (job, _room)) in
            answers.iter().zip(self.pending.drain(..answers.len().min(batch.steps.len())))
        {
            self.unsynced = match job {
                Job::Flush(_) => false,
                Job::Log(_) | Job::Amend(_) => true,
                _ => self.unsynced,
            };
            match Outcome::read(answer) {
                Ok(outcome) => next.extend(job.finish(outcome, &self.leases)),
                Err(fault) => job.abandon(&fault, &self.leases),
            }
        }
        next.into_iter().rev().for_each(|job| self.pending.push_front((job, None)));
        Ok(())
    }

    fn abandon(&mut self, fault: &Fault) {
        if let Some((job, _)) = self.pending.pop_front() {
            job.abandon(fault, &self.leases);
        }
    }

    /// Fails every caller that waits, and keeps the rows and endings, each ending once.
    fn postpone(&mut self, fault: &Fault) {
        tracing::warn!(%fault, "the audit store is unavailable");
        self.gather();
        let mut ended = HashSet::new();
        let kept = self.pending.drain(..).filter_map(|(job, room)| Some((job.postpone(fault)?, room)));
        self.pending =
            kept.filter(|(job, _)| !matches!(job, Job::Amend(end) if !ended.insert(end.id))).collect();
    }
}
