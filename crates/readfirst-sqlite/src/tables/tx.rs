//! One write transaction, which many requests share.

use std::collections::HashMap;
use std::time::Duration;

use readfirst::Id;
use readfirst::audit::Timestamp;
use readfirst::store::Seq;
use rusqlite::{CachedStatement, Connection, Statement};

use super::{execute, signed};
use crate::error::Result;

/// The attempts whose leases this store renews, with their row numbers.
pub(crate) type Running = HashMap<Id, i64>;

/// Rolls back unless it is committed.
pub(crate) struct Tx<'a> {
    pub(super) db: &'a Connection,
    statements: Vec<(&'static str, CachedStatement<'a>)>,
    pub(super) running: &'a Running,
    pub(crate) now: Timestamp,
    /// When a lease that is taken or renewed now runs out.
    pub(super) lease: Timestamp,
    pub(super) clock: Seq,
    stored_clock: Seq,
    /// The last call that is in the index.
    pub(super) indexed: i64,
    /// How many calls come after it.
    pub(crate) unindexed: i64,
    /// Set by a request whose answer must wait for the disk.
    pub(crate) durable: bool,
    pub(crate) effects: Effects,
}

/// What the writer must take note of once the transaction has committed.
#[derive(Default)]
pub(crate) struct Effects {
    pub(crate) began: Vec<(Id, i64)>,
    /// Whether the log now holds copies of something that was erased.
    pub(crate) erased: bool,
}

pub(crate) fn clock(db: &Connection) -> Result<Seq> {
    let clock = db.prepare_cached("SELECT clock FROM store")?.query_row([], |row| row.get(0))?;
    Ok(Seq(i64::unsigned_abs(clock)))
}

impl<'a> Tx<'a> {
    pub(crate) fn begin(db: &'a Connection, running: &'a Running, lease: Duration) -> Result<Self> {
        execute(db, "BEGIN IMMEDIATE", [])?;
        let (now, unread) = (Timestamp::now(), Seq(0));
        let mut tx = Self {
            db,
            statements: Vec::new(),
            running,
            now,
            lease: now + lease,
            clock: unread,
            stored_clock: unread,
            indexed: 0,
            unindexed: 0,
            durable: false,
            effects: Effects::default(),
        };
        let sql = "SELECT clock, indexed, coalesce((SELECT max(n) FROM records) - indexed, 0) FROM store";
        let clock: i64;
        (clock, tx.indexed, tx.unindexed) = db.prepare_cached(sql)?.query_row([], |row| row.try_into())?;
        tx.stored_clock = Seq(clock.unsigned_abs());
        tx.clock = tx.stored_clock;
        Ok(tx)
    }

    /// For what every write runs: it spares a batch a visit to the connection's cache for each.
    pub(super) fn statement(&mut self, sql: &'static str) -> Result<&mut Statement<'a>> {
        let kept = self.statements.iter().position(|(kept, _)| *kept == sql);
        let index = kept.unwrap_or(self.statements.len());
        if kept.is_none() {
            self.statements.push((sql, self.db.prepare_cached(sql)?));
        }
        Ok(&mut self.statements[index].1)
    }

    pub(crate) fn commit(mut self) -> Result<Effects> {
        if self.clock != self.stored_clock {
            execute(self.db, "UPDATE store SET clock = ?", [signed(self.clock.0)])?;
        }
        execute(self.db, "COMMIT", [])?;
        Ok(std::mem::take(&mut self.effects))
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if !self.db.is_autocommit()
            && let Err(error) = self.db.execute_batch("ROLLBACK")
        {
            tracing::error!(%error, "could not roll back");
        }
    }
}
