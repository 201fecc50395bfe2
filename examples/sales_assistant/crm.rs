//! The company's own records.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params};

const RECORDS: &str = "
    CREATE TABLE accounts (id INTEGER PRIMARY KEY, name, terms);
    CREATE TABLE documents (account, name, classification, text);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, account, status, viewed DEFAULT 0);
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, account, title);
    INSERT INTO accounts VALUES (4471, 'Harbour Books', 'net 30'), (5800, 'Juniper Cafe', 'prepaid');
    INSERT INTO documents VALUES
        (4471, 'brochure', 'public', 'Shelving, delivered and fitted.'),
        (4471, 'contract', 'internal', 'Renews each March.'),
        (4471, 'margins', 'confidential', 'We make 31% on this account.');
    INSERT INTO orders (id, account, status) VALUES (7, 4471, 'shipped'), (8, 5800, 'packing');
    INSERT INTO tickets (account, title) VALUES (4471, 'Shelf arrived scratched');";

pub struct Crm(Mutex<Connection>);

impl Crm {
    pub fn create(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.execute_batch(RECORDS)?;
        Ok(Self(Mutex::new(connection)))
    }

    /// The first column of each row that `sql` returns.
    pub fn all<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        let connection = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(connection.prepare(sql)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn one<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<T> {
        self.all(sql, values)?.pop().context("there is no such record")
    }
}
