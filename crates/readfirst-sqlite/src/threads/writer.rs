//! The one thread that writes. All that is waiting shares a transaction, and transactions share a sync.

use std::fs::File;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use readfirst::Id;
use readfirst::audit::Timestamp;
use rusqlite::Connection;

use super::queue::{Batch, Queue};
use super::request::Request;
use crate::error::{Error, Result};
use crate::file::Database;
use crate::options::Options;
use crate::tables::calls::Encoded;
use crate::tables::tx::{Effects, Running, Tx};
use crate::tables::{attempts, search};

/// How long work that nobody waits on is put off: erasing from the log, and rows that had no room.
const PAUSE: Duration = Duration::from_secs(1);

/// Calls are indexed for queries once this many wait and no work has come for [`IDLE`].
const INDEX_WHEN_IDLE: i64 = 256;
const IDLE: Duration = Duration::from_millis(5);

/// With this many waiting they are indexed even at the cost of writes, which bounds a query's wait.
const INDEX_ANYWAY: i64 = 65_536;

/// How many transactions may share a sync. More would only keep the first one's callers waiting.
const SHARING_A_SYNC: u32 = 4;

pub(crate) struct Writer {
    wal: File,
    db: Connection,
    options: Options,
    queue: Arc<Queue>,
    running: Running,
    /// By the clock that leases are on, which unlike `Instant` runs on while the host sleeps.
    renewed: Timestamp,
    /// Logged rows that are not in the file yet.
    rows: Vec<Encoded>,
    unsynced: Unsynced,
    /// Whether a caller has been answered since the queue was last looked at.
    answered: bool,
    /// Whether there are calls to index in the next idle moment.
    behind: bool,
    /// When to empty the log, if it may hold copies of something erased.
    scrub: Option<Instant>,
    /// After one sync has failed, another can succeed without the lost pages. None is trusted again.
    failed_sync: Option<String>,
}

/// What has been committed, and is answered once it is on the disk.
#[derive(Default)]
struct Unsynced {
    requests: Vec<Box<dyn Request>>,
    began: Vec<Id>,
    transactions: u32,
}

/// A transaction that did not commit.
enum Failure {
    /// It could not start, which is nothing to do with what was in it.
    Start(Error),
    Inside(Error),
}

impl Writer {
    pub(crate) fn spawn(database: &Database, db: Connection) -> Result<(Arc<Queue>, JoinHandle<()>)> {
        let queue = Arc::<Queue>::default();
        let writer = Self {
            wal: database.wal()?,
            db,
            options: database.options,
            queue: queue.clone(),
            running: Running::new(),
            renewed: Timestamp::now(),
            rows: Vec::new(),
            unsynced: Unsynced::default(),
            answered: false,
            behind: false,
            // The last process may have died before its own scrub.
            scrub: Some(Instant::now() + PAUSE),
            failed_sync: None,
        };
        Ok((queue, thread::Builder::new().name("readfirst-write".into()).spawn(|| writer.run())?))
    }

    fn run(mut self) {
        loop {
            // Callers who have just ended a write are about to begin the next, and can share the sync.
            let more = self.queue.has_requests(std::mem::take(&mut self.answered));
            if !self.unsynced.requests.is_empty() && (!more || self.unsynced.transactions >= SHARING_A_SYNC) {
                let _ = self.sync();
                continue;
            }
            let Batch { rows, requests, flushes, stopped, last } = self.queue.take(self.alarm());
            self.rows.extend(rows);
            let written = self.write(requests);
            for id in &stopped {
                self.running.remove(id);
            }
            self.unsynced.transactions += u32::from(!self.unsynced.requests.is_empty());
            if last || !flushes.is_empty() {
                let synced = self.sync();
                let flushed = written.and(synced).and_then(|()| self.flush());
                for reply in flushes {
                    let _ = reply.send(flushed.as_ref().copied().map_err(Error::refused));
                }
                if last {
                    return flushed.unwrap_or_else(|error| tracing::error!(%error, "closed without a flush"));
                }
            } else if self.scrub.is_some_and(|due| due <= Instant::now()) {
                self.scrub();
            }
        }
    }

    fn alarm(&self) -> Option<Instant> {
        let renewal = (!self.running.is_empty()).then(|| self.options.lease / 8);
        let retry = (!self.rows.is_empty()).then_some(PAUSE);
        renewal
            .into_iter()
            .chain(retry)
            .chain(self.behind.then_some(IDLE))
            .map(|wait| Instant::now() + wait)
            .chain(self.scrub)
            .min()
    }

    fn must_renew(&self, now: Timestamp) -> bool {
        now < self.renewed || now.since(self.renewed) >= self.options.lease / 4
    }

    /// Answers `requests`, and fails if logged rows are left unwritten.
    fn write(&mut self, mut requests: Vec<Box<dyn Request>>) -> Result<()> {
        let renewing = !self.running.is_empty() && self.must_renew(Timestamp::now());
        if requests.is_empty() && self.rows.is_empty() && !renewing && !std::mem::take(&mut self.behind) {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.rows);
        let written = match self.transact(&rows, &mut requests) {
            // One damaged row, or one request too large for the disk, must not fail the rest.
            Err(Failure::Inside(_)) if !requests.is_empty() => {
                let written = self.transact(&rows, &mut []).map(drop);
                for request in requests {
                    let mut alone = vec![request];
                    let outcome = self.transact(&[], &mut alone);
                    let _ = self.answer(alone, outcome);
                }
                written
            }
            outcome => self.answer(requests, outcome),
        };
        let Err(Failure::Start(error) | Failure::Inside(error)) = written else {
            self.queue.release(rows);
            return Ok(());
        };
        if rows.is_empty() {
            return Ok(());
        } else if error.may_pass() {
            self.rows = rows;
        } else {
            self.queue.lose(rows.len(), &error);
            self.queue.release(rows);
        }
        Err(error)
    }

    fn transact(&mut self, rows: &[Encoded], requests: &mut [Box<dyn Request>]) -> Result<Effects, Failure> {
        let mut tx = Tx::begin(&self.db, &self.running, self.options.lease).map_err(Failure::Start)?;
        let renewed = self.must_renew(tx.now).then_some(tx.now);
        let idle = rows.is_empty() && requests.is_empty();
        let work = || {
            if renewed.is_some() {
                attempts::renew(&tx)?;
            }
            // Rows go first, so that no write is on record without the reads that it rests on.
            rows.iter().try_for_each(|row| row.insert(&mut tx).map(drop))?;
            requests.iter_mut().try_for_each(|request| request.run(&mut tx))?;
            if (idle && tx.unindexed > INDEX_WHEN_IDLE) || tx.unindexed > INDEX_ANYWAY {
                search::index_some(&mut tx)?;
            }
            let unindexed = tx.unindexed;
            Ok((tx.commit()?, unindexed))
        };
        let (effects, unindexed) = work().map_err(Failure::Inside)?;
        self.renewed = renewed.unwrap_or(self.renewed);
        self.behind = unindexed > INDEX_WHEN_IDLE;
        Ok(effects)
    }

    fn answer(
        &mut self,
        requests: Vec<Box<dyn Request>>,
        outcome: Result<Effects, Failure>,
    ) -> Result<(), Failure> {
        if let Err(Failure::Start(error) | Failure::Inside(error)) = &outcome {
            requests.into_iter().for_each(|request| request.answer(Some(error)));
            return outcome.map(drop);
        }
        let effects = outcome?;
        for request in requests {
            if request.is_durable() {
                self.unsynced.requests.push(request);
            } else {
                request.answer(None);
                self.answered = true;
            }
        }
        self.unsynced.began.extend(effects.began.iter().map(|(id, _)| *id));
        self.running.extend(effects.began);
        if effects.erased {
            self.scrub.get_or_insert_with(|| Instant::now() + PAUSE);
        }
        Ok(())
    }

    /// What `synchronous = FULL` adds to a commit, but outside the lock that other processes wait on.
    fn sync(&mut self) -> Result<()> {
        if self.failed_sync.is_none() {
            self.failed_sync = self.wal.sync_data().err().map(|error| error.to_string());
        }
        let failed = |cause| Error::refused(format!("the disk failed to sync ({cause}); reopen the store"));
        let (failure, Unsynced { requests, began, .. }) =
            (self.failed_sync.as_ref().map(failed), std::mem::take(&mut self.unsynced));
        self.answered |= !requests.is_empty();
        requests.into_iter().for_each(|request| request.answer(failure.as_ref()));
        // A write that was told it could not begin will never end, so its lease is left to run out.
        for id in began.iter().filter(|_| failure.is_some()) {
            self.running.remove(id);
        }
        failure.map_or(Ok(()), Err)
    }

    fn flush(&mut self) -> Result<()> {
        if self.scrub.is_some() {
            self.scrub();
        }
        match self.queue.take_lost() {
            0 => Ok(()),
            lost => Err(Error::refused(format!("{lost} rows of reads and refusals could not be written"))),
        }
    }

    /// Empties the log. If a reader is still using it, tries again later rather than hold up writes.
    fn scrub(&mut self) {
        let _ = self.db.busy_timeout(Duration::from_millis(2));
        let busy = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        let _ = self.db.busy_timeout(self.options.busy_timeout);
        self.scrub = busy.unwrap_or(true).then(|| Instant::now() + PAUSE);
    }
}
