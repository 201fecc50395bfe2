//! The bounded way in to the writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use readfirst::audit::{Record, Row};
use readfirst::store::{Answer, StoreError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::job::{Job, Reply};
use crate::error::Fault;

/// About how many bytes of rows may wait to be logged.
const CAPACITY: usize = 64 << 20;

/// Above this many bytes of logged rows, their callers are slowed down.
const CROWDED: usize = 1 << 20;

/// A job, and the room that it takes.
pub(super) type Queued = (Job, Option<OwnedSemaphorePermit>);

/// Only logged rows are counted. Every other job has a caller that waits for it, and fails with
/// the batch in front of it.
#[derive(Clone)]
pub(crate) struct Queue {
    jobs: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    /// Logged rows that were lost since the last flush.
    pub(super) dropped: Arc<AtomicU64>,
}

fn weight(row: &Row) -> usize {
    let names: usize = row.resources().map(|resource| 64 + resource.as_str().len()).sum();
    let end = row.end.as_ref().map_or(0, |end| end.text.len() + 64 * end.shown.len());
    size_of::<Row>() + size_of::<Record>() + row.arguments.len() + names + end
}

impl Queue {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Queued>) {
        let (jobs, receiver) = mpsc::unbounded_channel();
        (Self { jobs, room: Arc::new(Semaphore::new(CAPACITY)), dropped: Arc::default() }, receiver)
    }

    pub(crate) fn ask<T: Send + 'static>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Answer<T> {
        let (reply, answer) = oneshot::channel();
        // If the writer has gone, the reply is dropped and the answer says so.
        let _ = self.jobs.send((job(reply), None));
        Answer::later(async { Ok(answer.await.map_err(|_| Fault::closed())??) })
    }

    pub(crate) fn log(&self, row: Row) {
        let bytes = weight(&row).min(CAPACITY) as u32;
        let queued = self
            .room
            .clone()
            .try_acquire_many_owned(bytes)
            .is_ok_and(|room| self.jobs.send((Job::Log(Box::new(row)), Some(room))).is_ok());
        if !queued && self.dropped.fetch_add(1, Ordering::Relaxed) == 0 {
            tracing::error!(
                "the audit store's queue is full, so the rows of reads and refusals are being dropped"
            );
        }
    }

    pub(crate) fn is_crowded(&self) -> bool {
        CAPACITY - self.room.available_permits() > CROWDED
    }

    pub(crate) fn flush(&self) -> Answer<()> {
        let (flushed, dropped) = (self.ask(Job::Flush), self.dropped.clone());
        Answer::later(async move {
            flushed.await?;
            match dropped.swap(0, Ordering::Relaxed) {
                0 => Ok(()),
                rows => {
                    Err(StoreError::new(format!("{rows} rows of reads and refusals could not be written")))
                }
            }
        })
    }
}
