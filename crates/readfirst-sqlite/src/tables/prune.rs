//! Removing old rows and plans, a few at a time so that writes go on meanwhile.

use readfirst::audit::Timestamp;

use super::tx::Tx;
use super::{arguments, calls, execute, micros, names, numbers, search, value};
use crate::error::Result;

/// Removes some of the settled rows that started before `before`, and counts them.
pub(crate) fn some_rows(tx: &mut Tx<'_>, before: Timestamp) -> Result<u64> {
    let sql = "SELECT n FROM calls WHERE started < ? AND status NOT IN ('attempting', 'unknown') LIMIT 500";
    let old = numbers(tx.db, sql, [micros(before)])?;
    search::forget_ended(tx)?;
    for &n in &old {
        let row = calls::load(tx.db, n)?;
        row.holds().try_for_each(|name| names::update(tx, &row.origin.tenant, name, Some(n), None))?;
        unindex(tx, n)?;
        execute(tx.db, "DELETE FROM records WHERE n = ?", [n])?;
        execute(tx.db, "DELETE FROM outcomes WHERE n = ?", [n])?;
        tx.effects.erased = true;
    }
    // SQLite gives the numbers of the last rows out again.
    let last = value(tx.db, "SELECT coalesce(max(n), 0) FROM records", [])?.unwrap_or(0);
    tx.indexed = tx.indexed.min(last);
    tx.unindexed = last - tx.indexed;
    execute(tx.db, "UPDATE store SET indexed = ?", [tx.indexed])?;
    Ok(old.len() as u64)
}

/// One statement with `IN` would use only half of the key, and walk every call of the same actor.
fn unindex(tx: &Tx<'_>, n: i64) -> Result<()> {
    let mut entries = tx.db.prepare_cached("SELECT * FROM call_index_entries WHERE call = ?")?;
    for entry in entries.query_map([n], |entry| <(String, String, i64, i64)>::try_from(entry))? {
        let sql = "DELETE FROM call_index WHERE field = ? AND value = ? AND started = ? AND call = ?";
        execute(tx.db, sql, entry?)?;
    }
    arguments::unindex(tx.db, n)
}

/// Removes some of the ended plans that were created before `before`, and counts them.
pub(crate) fn some_plans(tx: &mut Tx<'_>, before: Timestamp) -> Result<u64> {
    let sql =
        "DELETE FROM plans WHERE n IN (SELECT n FROM plans WHERE created < ? AND deadline IS NULL LIMIT 500)";
    let removed = execute(tx.db, sql, [micros(before)])?;
    tx.effects.erased |= removed > 0;
    Ok(removed as u64)
}
