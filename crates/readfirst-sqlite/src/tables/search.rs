//! Audit queries, and the index behind them.

use readfirst::audit::{Query, Row, Status};
use rusqlite::Connection;

use super::calls::{self, COLUMNS};
use super::select::Select;
use super::tx::Tx;
use super::{execute, value};
use crate::error::Result;

/// How many calls may wait to be indexed while nobody is asking.
pub(crate) const LAG: i64 = 1024;

/// Brings `call_index` up to date, if more than `lag` calls are missing from it.
pub(crate) fn index(tx: &Tx<'_>, lag: i64) -> Result<()> {
    let sql = "SELECT indexed FROM store WHERE (SELECT max(n) FROM calls) > indexed + ?";
    if let Some(indexed) = value::<i64>(tx.db, sql, [lag])? {
        let sql = "INSERT OR IGNORE INTO call_index SELECT * FROM call_index_entries WHERE call > ?";
        execute(tx.db, sql, [indexed])?;
        mark_indexed(tx)?;
    }
    Ok(())
}

pub(super) fn mark_indexed(tx: &Tx<'_>) -> Result<()> {
    execute(tx.db, "UPDATE store SET indexed = (SELECT coalesce(max(n), 0) FROM calls)", []).map(drop)
}

/// SQL narrows the rows down, and [`Query::matches`] has the last word.
pub(crate) fn rows(db: &Connection, query: &Query) -> Result<Vec<Row>> {
    let (mut select, time) = source(query)?;
    select
        .text("tenant = ?", query.tenant.as_ref())
        .text("actor = ?", query.actor.as_ref())
        .text("tool = ?", query.tool.as_ref())
        .text("+status = ?", query.status)
        .time(&format!("{time} >= ?"), query.since)
        .time(&format!("{time} < ?"), query.until)
        .after(time, query.after);
    if query.writes {
        select.and("kind <> 'read'");
    }
    // A number has many spellings in JSON. Other text has just one, short of an escape.
    let text = query.argument.as_ref().map(|(_, value)| value).filter(|value| value.parse::<f64>().is_err());
    select.text(r"(instr(arguments, ?) OR instr(arguments, '\'))", text);
    select.newest(db, time, query.limit, |columns| {
        Ok(Some(calls::decode(columns)?).filter(|row| query.matches(row)))
    })
}

/// The narrowest index that serves `query`, and its column of start times.
fn source(query: &Query) -> Result<(Select, &'static str)> {
    if let (None, Some(status @ (Status::Attempting | Status::Unknown))) = (query.id, query.status) {
        let mut select = Select::new(COLUMNS, "calls INDEXED BY calls_unsettled");
        select.and(&format!("status = '{status}'"));
        return Ok((select, "started"));
    }
    // The index has each resource as SQLite reads it from JSON, which in some versions stops at a NUL.
    let resource = query.resource.as_ref().map(serde_json::to_string).transpose()?;
    let keys = [
        ("field = 'id' AND value = ?", query.id.map(|id| id.to_string())),
        ("field = 'plan' AND value = ?", query.plan.map(|id| id.to_string())),
        ("field = 'resource' AND value = json_extract(?, '$')", resource),
        ("field = 'trace' AND value = ?", query.trace.map(|id| id.to_string())),
        ("field = 'actor' AND value = ?", query.actor.clone()),
    ];
    let Some((condition, key)) = keys.into_iter().find(|(_, key)| key.is_some()) else {
        return Ok((Select::new(COLUMNS, "calls INDEXED BY calls_by_time"), "started"));
    };
    let mut select = Select::new(COLUMNS, "call_index CROSS JOIN calls ON n = call");
    select.text(condition, key);
    Ok((select, "call_index.started"))
}
