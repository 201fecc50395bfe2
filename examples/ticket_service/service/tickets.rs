//! The tickets, in SQLite.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, Result};
use serde::Serialize;

#[derive(Serialize)]
pub struct Ticket {
    id: u32,
    title: String,
    body: String,
}

#[derive(Clone)]
pub struct Tickets(Arc<Mutex<Connection>>);

impl Tickets {
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        // AUTOINCREMENT, so that a waiting plan never finds another ticket under a deleted one's id.
        db.execute_batch(
            "CREATE TABLE tickets (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT, body TEXT)",
        )?;
        Ok(Self(Arc::new(Mutex::new(db))))
    }

    pub fn add(&self, title: &str, body: &str) -> Result<u32> {
        self.db().query_row("INSERT INTO tickets VALUES (NULL, ?, ?) RETURNING id", [title, body], |row| {
            row.get(0)
        })
    }

    pub fn get(&self, id: u32) -> Result<Option<Ticket>> {
        let ticket = |row: &rusqlite::Row<'_>| Ok(Ticket { id, title: row.get(0)?, body: row.get(1)? });
        self.db().query_row("SELECT title, body FROM tickets WHERE id = ?", [id], ticket).optional()
    }

    pub fn delete(&self, id: u32) -> Result<bool> {
        Ok(self.db().execute("DELETE FROM tickets WHERE id = ?", [id])? == 1)
    }

    fn db(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
