//! Audit queries, and the index behind them.

use std::cmp::Reverse;

use readfirst::audit::{Query, Row, Status};
use rusqlite::Connection;

use super::calls::{self, COLUMNS};
use super::select::Select;
use super::tx::Tx;
use super::{arguments, attempts, execute};
use crate::error::Result;

/// How many calls are indexed in one transaction.
const CHUNK: i64 = 2048;

/// Indexes some of the calls that `call_index` lacks.
pub(crate) fn index_some(tx: &mut Tx<'_>) -> Result<()> {
    if tx.unindexed > 0 {
        let chunk = tx.unindexed.min(CHUNK);
        let sql =
            "INSERT OR IGNORE INTO call_index SELECT * FROM call_index_entries WHERE call > ? AND call <= ?";
        execute(tx.db, sql, [tx.indexed, tx.indexed + chunk])?;
        arguments::index(tx.db, tx.indexed + 1..=tx.indexed + chunk)?;
        (tx.indexed, tx.unindexed) = (tx.indexed + chunk, tx.unindexed - chunk);
        execute(tx.db, "UPDATE store SET indexed = ?", [tx.indexed])?;
        forget_ended(tx)?;
    }
    Ok(())
}

/// Keeps the index of attempts to those that are still running.
pub(super) fn forget_ended(tx: &Tx<'_>) -> Result<()> {
    let sql =
        "DELETE FROM call_index WHERE field = 'status' AND EXISTS (SELECT 1 FROM outcomes WHERE n = call)";
    execute(tx.db, sql, []).map(drop)
}

/// One step towards answering a query. Gives the last call that is indexed, and the last of all.
pub(crate) fn catch_up(tx: &mut Tx<'_>) -> Result<(i64, i64)> {
    index_some(tx)?;
    attempts::expire_indexed(tx)?;
    Ok((tx.indexed, tx.indexed + tx.unindexed))
}

pub(crate) fn rows(db: &Connection, query: &Query) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for source in sources(query)? {
        rows.extend(rows_from(db, query, source)?);
    }
    rows.sort_by_key(|row| Reverse((row.started, row.id)));
    rows.truncate(query.limit);
    Ok(rows)
}

/// Calls in order of time, and the column that has their start times.
type Source = (Select, &'static str);

/// SQL narrows the rows down, and [`Query::matches`] has the last word.
fn rows_from(db: &Connection, query: &Query, (mut select, time): Source) -> Result<Vec<Row>> {
    select
        .text("tenant = ?", query.tenant.as_ref())
        .text("actor = ?", query.actor.as_ref())
        .text("tool = ?", query.tool.as_ref())
        .text("status = ?", query.status)
        .time(&format!("{time} >= ?"), query.since)
        .time(&format!("{time} < ?"), query.until)
        .after(time, query.after);
    if query.writes {
        select.and("kind <> 'read'");
    }
    if let Some((_, value)) = &query.argument
        && let Some(condition) = could_hold(value)
    {
        select.text(condition, Some(value));
    }
    select.newest(db, time, query.limit, |columns| {
        Ok(Some(calls::decode(columns)?).filter(|row| query.matches(row)))
    })
}

/// A test that spares parsing most rows. JSON has another spelling for text only by way of an escape,
/// and for an integer only by way of a point or an exponent.
fn could_hold(value: &str) -> Option<&'static str> {
    if value.parse::<i128>().is_ok() {
        return Some(r"(instr(arguments, ?) OR instr(arguments, '\') OR arguments GLOB '*[0-9][.eE]*')");
    }
    value.parse::<f64>().is_err().then_some(r"(instr(arguments, ?) OR instr(arguments, '\'))")
}

/// The narrowest parts of an index that between them hold every call that `query` asks for.
fn sources(query: &Query) -> Result<Vec<Source>> {
    if query.id.is_none() && query.status == Some(Status::Unknown) {
        let mut select = Select::new(COLUMNS, "calls");
        select.and("n IN (SELECT n FROM outcomes WHERE status = 'unknown')");
        // The plus keeps SQLite from walking every call in order of time.
        return Ok(vec![(select, "+started")]);
    }
    let attempting = query.status.filter(|status| *status == Status::Attempting);
    // The index has each resource as SQLite reads it from JSON, which in some versions stops at a NUL.
    let resource = query.resource.as_ref().map(serde_json::to_string).transpose()?;
    let keys = [
        ("field = 'id' AND value = ?", query.id.map(|id| id.to_string())),
        ("field = 'status' AND value = ?", attempting.map(|status| status.to_string())),
        ("field = 'plan' AND value = ?", query.plan.map(|id| id.to_string())),
        ("field = 'resource' AND value = json_extract(?, '$')", resource),
        ("field = 'trace' AND value = ?", query.trace.map(|id| id.to_string())),
        ("field = 'actor' AND value = ?", query.actor.clone()),
    ];
    let indexed = |condition, key| {
        let mut select = Select::new(COLUMNS, "call_index CROSS JOIN calls ON n = call");
        select.text(condition, Some(key));
        (select, "call_index.started")
    };
    let narrowest = keys.into_iter().find_map(|(condition, key)| Some((condition, key?)));
    Ok(match (narrowest, &query.argument) {
        (Some((condition, key)), _) => vec![indexed(condition, key)],
        (None, Some((path, value))) => arguments::keys_for(path, value)
            .map(|key| indexed("field = 'argument' AND value = ?", key))
            .into(),
        (None, None) => vec![(Select::new(COLUMNS, "calls"), "started")],
    })
}
