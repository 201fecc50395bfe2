//! The two things that are compared: calls through a gate, and a plain audit. No body does any work.

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use readfirst::{Gate, GateError, Scope, tool, tools};
use readfirst_sqlite::Sqlite;
use rusqlite::Connection;
use tokio::task::JoinSet;

use crate::Result;

/// Fetch an account.
#[tool(kind = "read", resource = "account:{id}")]
async fn get_account(id: u32) -> std::result::Result<u32, GateError> {
    Ok(id)
}

/// Credit an account.
#[tool(kind = "write", resource = "account:{id}", requires = "credit")]
async fn credit(id: u32, cents: u32) -> std::result::Result<u32, GateError> {
    Ok(id + cents)
}

pub fn gate(store: Sqlite) -> Result<Gate> {
    Ok(Gate::builder(store).tools(tools![get_account, credit]).sandbox().build()?)
}

/// Each caller has its own trace and account, and makes its reads and then its writes.
pub async fn gated(gate: &Gate, callers: u32, reads: u32, writes: u32) -> Result<Duration> {
    let (began, mut tasks) = (Instant::now(), JoinSet::new());
    for id in 0..callers {
        tasks.spawn(gate.trace(Scope::new(format!("user{id}")).grant("credit")).run(async move {
            for _ in 0..reads {
                get_account(id).await?;
            }
            for cents in 0..writes {
                credit(id, cents).await?;
            }
            Ok::<_, GateError>(())
        }));
    }
    tasks.join_all().await.into_iter().try_for_each(|done| done)?;
    Ok(began.elapsed())
}

/// Insert, commit, update, commit: one table with no index, and the store's file settings.
pub struct Plain(Mutex<Connection>);

impl Plain {
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        db.execute_batch(
            "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 8000; PRAGMA secure_delete = ON;
             CREATE TABLE audit (id INTEGER PRIMARY KEY, at, actor, tool, arguments, status, result)",
        )?;
        Ok(Self(Mutex::new(db)))
    }

    fn commit(&self, sql: &str, params: impl rusqlite::Params) -> i64 {
        let db = self.0.lock().unwrap();
        db.prepare_cached(sql).unwrap().execute(params).unwrap();
        db.last_insert_rowid()
    }

    pub fn run(&self, callers: u32, writes: u32) -> Duration {
        let call = |id, cents| {
            let sql = "INSERT INTO audit VALUES (NULL, unixepoch(), ?, 'credit', ?, 'attempting', NULL)";
            let row = self.commit(sql, [format!("user{id}"), format!(r#"{{"id":{id},"cents":{cents}}}"#)]);
            self.commit("UPDATE audit SET status = 'succeeded', result = ? WHERE id = ?", (id + cents, row));
        };
        let began = Instant::now();
        std::thread::scope(|scope| {
            for id in 0..callers {
                scope.spawn(move || (0..writes).for_each(|cents| call(id, cents)));
            }
        });
        began.elapsed()
    }
}
