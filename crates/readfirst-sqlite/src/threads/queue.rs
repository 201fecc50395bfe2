//! What waits for the writer.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use readfirst::Id;

use super::request::{Request, request};
use super::{Pending, pending};
use crate::error::Result;
use crate::tables::calls::Encoded;
use crate::tables::tx::Tx;

/// The bytes that may wait, of logged rows and of requests each.
const CAPACITY: usize = 64 << 20;

/// Above this many bytes of logged rows, their callers are slowed down.
const CROWDED: usize = 4 << 20;

/// What a request weighs, beyond any text that it carries.
const OVERHEAD: usize = 512;

/// How long a logged row waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(10);

/// How long the writer stays awake after answering.
const SPIN: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    batch: Batch,
    request_bytes: usize,
    /// Counts the rows that the writer has taken too, until it is done with them.
    row_bytes: usize,
    first_row: Option<Instant>,
    /// Rows that were turned away since the last flush.
    lost: u64,
    asleep: bool,
}

/// All that was waiting when the writer last looked.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) rows: Vec<Encoded>,
    pub(super) requests: Vec<Box<dyn Request>>,
    pub(super) flushes: Vec<tokio::sync::oneshot::Sender<Result<()>>>,
    /// Attempts whose bodies have stopped.
    pub(super) stopped: Vec<Id>,
    pub(super) last: bool,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, mut state: MutexGuard<'_, State>) {
        if std::mem::take(&mut state.asleep) {
            drop(state);
            self.changed.notify_one();
        }
    }

    fn admit(&self, bytes: usize, add: impl FnOnce(&mut Batch)) {
        let mut state = self.lock();
        if state.request_bytes < CAPACITY {
            state.request_bytes += bytes + OVERHEAD;
            add(&mut state.batch);
            self.wake(state);
        }
    }

    /// Has `work`, which carries about `bytes` of text, done in the next transaction.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl Fn(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (request, pending) = request(work);
        self.admit(bytes, |batch| batch.requests.push(request));
        pending
    }

    pub(crate) fn flush(&self) -> Pending<()> {
        let (reply, pending) = pending();
        self.admit(0, |batch| batch.flushes.push(reply));
        pending
    }

    /// Ends the renewal of a lease, even if the end of its write never reaches the file.
    pub(crate) fn stop_renewing(&self, call: Id) {
        self.lock().batch.stopped.push(call);
    }

    pub(crate) fn log(&self, row: Encoded) {
        let mut state = self.lock();
        if state.row_bytes >= CAPACITY {
            drop(state);
            return self.lose(1, &"too many rows are waiting for the disk");
        }
        state.row_bytes += row.bytes();
        state.batch.rows.push(row);
        if state.first_row.is_none() {
            state.first_row = Some(Instant::now());
            self.wake(state);
        }
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.lock().row_bytes > CROWDED
    }

    pub(crate) fn lose(&self, rows: usize, why: &dyn std::fmt::Display) {
        let mut state = self.lock();
        let first = state.lost == 0;
        state.lost += rows as u64;
        drop(state);
        if first {
            tracing::error!(%why, "rows of reads and refusals are being lost");
        }
    }

    pub(super) fn take_lost(&self) -> u64 {
        std::mem::take(&mut self.lock().lost)
    }

    /// Gives back the room of rows that the writer is done with.
    pub(super) fn release(&self, rows: Vec<Encoded>) {
        let bytes: usize = rows.iter().map(Encoded::bytes).sum();
        self.lock().row_bytes -= bytes;
    }

    pub(crate) fn close(&self) {
        let mut state = self.lock();
        state.batch.last = true;
        self.wake(state);
    }

    /// Whether a request is waiting. If one is `expected` it gets a moment: a caller that has just
    /// been answered is often back sooner than a thread can sleep and wake.
    pub(super) fn has_requests(&self, expected: bool) -> bool {
        let began = Instant::now();
        while self.lock().batch.requests.is_empty() {
            if !expected || began.elapsed() >= SPIN {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }

    /// Waits for work, or until `alarm`.
    pub(super) fn take(&self, alarm: Option<Instant>) -> Batch {
        let mut state = self.lock();
        while state.batch.requests.is_empty() && state.batch.flushes.is_empty() && !state.batch.last {
            let until = alarm.into_iter().chain(state.first_row.map(|logged| logged + LINGER)).min();
            let left = until.map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                break;
            }
            state.asleep = true;
            state = self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        (state.request_bytes, state.first_row, state.asleep) = (0, None, false);
        std::mem::take(&mut state.batch)
    }
}
