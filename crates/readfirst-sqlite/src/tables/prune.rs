//! Removing old rows and plans, a few at a time so that writes go on meanwhile.

use readfirst::audit::Timestamp;

use super::tx::Tx;
use super::{attempts, calls, execute, micros, numbers, search};
use crate::error::Result;

/// Removes some of the settled rows that started before `before`, and counts them.
pub(crate) fn some_rows(tx: &mut Tx<'_>, before: Timestamp) -> Result<u64> {
    let sql = "SELECT n FROM calls WHERE started < ? AND status NOT IN ('attempting', 'unknown') LIMIT 500";
    let old = numbers(tx.db, sql, [micros(before)])?;
    search::index(tx, 0)?;
    for &n in &old {
        let row = calls::load(tx.db, n)?;
        attempts::free(tx, n, &row, row.holds())?;
        let sql = "DELETE FROM call_index WHERE (field, value, started, call) IN
                   (SELECT field, value, started, call FROM call_index_entries WHERE call = ?)";
        execute(tx.db, sql, [n])?;
        execute(tx.db, "DELETE FROM calls WHERE n = ?", [n])?;
        tx.effects.erased = true;
    }
    // SQLite gives the numbers of the last rows out again.
    search::mark_indexed(tx)?;
    Ok(old.len() as u64)
}

/// Removes some of the ended plans that were created before `before`, and counts them.
pub(crate) fn some_plans(tx: &mut Tx<'_>, before: Timestamp) -> Result<u64> {
    let sql =
        "DELETE FROM plans WHERE n IN (SELECT n FROM plans WHERE created < ? AND deadline IS NULL LIMIT 500)";
    let removed = execute(tx.db, sql, [micros(before)])?;
    tx.effects.erased |= removed > 0;
    Ok(removed as u64)
}
