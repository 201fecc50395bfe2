//! The SQL. Everything here runs on one of the store's threads.

mod arguments;
pub(crate) mod attempts;
pub(crate) mod calls;
pub(crate) mod names;
pub(crate) mod plans;
pub(crate) mod prune;
pub(crate) mod schema;
pub(crate) mod search;
mod select;
pub(crate) mod tx;

use readfirst::audit::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params};
use serde::de::DeserializeOwned;

use crate::error::Result;

fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(db.prepare_cached(sql)?.execute(params)?)
}

/// The first column of the first row, if there is a row.
fn value<T: rusqlite::types::FromSql>(db: &Connection, sql: &str, params: impl Params) -> Result<Option<T>> {
    Ok(db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?)
}

/// The first column of every row.
fn numbers(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<i64>> {
    Ok(db.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn micros(time: Timestamp) -> i64 {
    signed(time.as_micros())
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut json = serde_json::Deserializer::from_str(text);
    // A value that was just within the limit on its own is past it inside a row or a plan.
    json.disable_recursion_limit();
    Ok(T::deserialize(&mut json)?)
}
