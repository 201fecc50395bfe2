//! The one task that changes rows. Whatever has gathered while a batch was on its way goes as the
//! next batch: one statement, one round trip and at most one disk sync. Jobs on the same call or
//! name keep the order in which they were given.

mod batch;
mod job;
mod leases;
mod queue;
mod step;
mod tuple;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use self::batch::Batch;
pub(crate) use self::job::{Amend, Job};
pub(crate) use self::leases::Leases;
pub(crate) use self::queue::Queue;
use self::queue::Queued;
use self::step::Outcome;
pub(crate) use self::step::Stored;
use crate::error::{Fault, FaultKind};
use crate::pool::Pool;

/// How long rows wait between tries while the server is away and nobody asks for anything.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Writer {
    pool: Pool,
    leases: Leases,
    incoming: mpsc::UnboundedReceiver<Queued>,
    pending: VecDeque<Queued>,
    dropped: Arc<AtomicU64>,
    /// Whether the last thing committed may not have reached the disk.
    unsynced: bool,
}

impl Writer {
    pub(crate) fn new(pool: Pool, leases: Leases) -> (Self, Queue) {
        let (queue, incoming) = Queue::new();
        let dropped = queue.dropped.clone();
        (Self { pool, leases, incoming, pending: VecDeque::new(), dropped, unsynced: false }, queue)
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
            let batch = self.next_batch(suspects > 0);
            suspects = suspects.saturating_sub(1);
            let sent = match self.pending.front() {
                None => return Ok(()),
                Some((Job::Flush(_) | Job::Barrier(_), _)) => self.catch_up().await,
                Some(_) => self.send(&batch).await,
            };
            match sent {
                Ok(()) => retried = false,
                Err(fault) if fault.kind == FaultKind::Data && batch.steps <= 1 => self.abandon(&fault),
                Err(fault) if fault.kind == FaultKind::Data => suspects = batch.steps,
                Err(fault) => {
                    self.pending.iter_mut().take(batch.steps).for_each(|(job, _)| job.went_unanswered());
                    if fault.kind != FaultKind::Lost || std::mem::replace(&mut retried, true) {
                        return Err(fault);
                    }
                }
            }
        }
    }

    /// The steps of the first jobs, which stay pending until they are answered.
    fn next_batch(&mut self, only_one: bool) -> Batch {
        let mut batch = Batch::default();
        while let Some((job, _)) = self.pending.get(batch.steps) {
            match job.join(&mut batch) {
                Ok(true) if !only_one => {}
                Err(fault) if batch.steps == 0 => self.abandon(&fault),
                _ => break,
            }
        }
        batch
    }

    /// Answers the flush or barrier that has reached the front.
    async fn catch_up(&mut self) -> Result<(), Fault> {
        if let Some((Job::Flush(_), _)) = self.pending.front() {
            Batch::flush().send(&self.pool, self.leases.length).await?;
            self.unsynced = false;
        }
        if let Some((Job::Flush(reply) | Job::Barrier(reply), _)) = self.pending.pop_front() {
            job::send(reply, Ok(()));
        }
        Ok(())
    }

    async fn send(&mut self, batch: &Batch) -> Result<(), Fault> {
        let answers = batch.send(&self.pool, self.leases.length).await?;
        self.unsynced = true;
        let mut next = Vec::new();
        for (answer, (job, _room)) in answers.iter().zip(self.pending.drain(..batch.steps)) {
            let Some(answer) = answer else { continue };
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
            self.dropped.fetch_add(u64::from(matches!(job, Job::Log(_))), Ordering::Relaxed);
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
            kept.filter(|(job, _)| !matches!(job, Job::Amend(end) if !ended.insert(end.call()))).collect();
    }
}
