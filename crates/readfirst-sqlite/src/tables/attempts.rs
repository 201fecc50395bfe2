//! The life of a write: its holds, its lease and its number in the sequence.

use std::collections::HashSet;
use std::sync::Arc;

use readfirst::audit::{Record, Row, Status};
use readfirst::store::{Applied, Event, Seq, Standing};
use readfirst::{Id, Resource};
use rusqlite::{Connection, params};

use super::calls::{self, Encoded};
use super::tx::Tx;
use super::{execute, micros, numbers, signed, value};
use crate::error::{Error, Result};

pub(crate) fn written(db: &Connection, tenant: &str, resource: &Resource) -> Result<Seq> {
    let sql = "SELECT seq FROM last_writes WHERE tenant = ? AND resource = ?";
    Ok(Seq(value(db, sql, [tenant, resource.as_str()])?.map_or(0, i64::unsigned_abs)))
}

pub(crate) fn probe(tx: &mut Tx<'_>, record: &Record, passes: &[Id]) -> Result<Standing> {
    let tenant = record.origin.tenant.as_str();
    let mut passed = HashSet::new();
    for name in record.claims() {
        let sql = "SELECT call FROM holds WHERE tenant = ? AND name = ? ORDER BY call";
        for n in numbers(tx.db, sql, [tenant, name.as_str()])? {
            if passed.contains(&n) {
                continue;
            }
            let mut row = calls::load(tx.db, n)?;
            if passes.contains(&row.id) {
                passed.insert(n);
                continue;
            }
            if row.status == Status::Attempting && expire(tx)? {
                row = calls::load(tx.db, n)?;
            }
            // On expiring, a row lets go of what it only rested on.
            if row.holds().any(|held| held == name) {
                return Ok(Standing::Held(Box::new(row)));
            }
        }
    }
    let mut failure = None;
    let standing = Standing::of(record, tx.clock, |resource| {
        written(tx.db, tenant, resource).map_err(|error| failure = Some(error)).unwrap_or_default()
    });
    failure.map_or(Ok(standing), Err)
}

pub(crate) fn begin(tx: &mut Tx<'_>, row: &Encoded, passes: &[Id]) -> Result<Standing> {
    let record = &row.record;
    let standing = probe(tx, record, passes)?;
    if let Standing::Clear { .. } = standing {
        let n = row.insert(tx)?.ok_or_else(|| Error::refused("this call already has a row"))?;
        for name in record.claims() {
            let hold = params![record.origin.tenant.as_str(), name.as_str(), n];
            execute(tx.db, "INSERT OR IGNORE INTO holds VALUES (?, ?, ?)", hold)?;
        }
        tx.effects.began.push((record.id, n));
        tx.durable = true;
    }
    Ok(standing)
}

pub(crate) fn amend(tx: &mut Tx<'_>, record: &Arc<Record>, event: &Event) -> Result<Option<Seq>> {
    if let Event::Ended(_) = event {
        tx.effects.ended.push(record.id);
        // Nearly always the row is as this store began it, and need not be read back.
        if let Some(&n) = tx.running.get(&record.id)
            && apply(tx, n, Row::attempting(record.clone()), event.clone())?
        {
            return Ok(Some(tx.clock));
        }
    } else {
        tx.durable = true;
    }
    let sql = "SELECT n FROM calls WHERE started = ? AND id = ?";
    let Some(n) = value(tx.db, sql, params![micros(record.started), record.id.to_string()])? else {
        return Ok(None);
    };
    let row = calls::load(tx.db, n)?;
    // Losing a late outcome would not leave the row unknown, if it has been settled since.
    tx.durable |= row.status != Status::Attempting;
    Ok(apply(tx, n, row, event.clone())?.then_some(tx.clock))
}

/// Says whether the event changed row `n`. It does not if the stored status is not `row`'s.
fn apply(tx: &mut Tx<'_>, n: i64, mut row: Row, event: Event) -> Result<bool> {
    let was = row.status;
    let applied = row.apply(event);
    let sql = "UPDATE calls SET status = ?, outcome = ?, lease = NULL WHERE n = ? AND id = ? AND status = ?";
    let new = params![row.status.as_str(), calls::outcome(&row)?, n, row.id.to_string(), was.as_str()];
    if applied == Applied::Ignored || execute(tx.db, sql, new)? == 0 {
        return Ok(false);
    }
    let kept: HashSet<_> = row.holds().collect();
    free(tx, n, &row, row.claims().filter(|name| !kept.contains(name)))?;
    if applied == Applied::Wrote {
        tx.clock.0 += 1;
        for resource in row.changed() {
            let sql = "INSERT INTO last_writes VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET seq = excluded.seq";
            execute(tx.db, sql, params![row.origin.tenant.as_str(), resource.as_str(), signed(tx.clock.0)])?;
        }
    }
    Ok(true)
}

pub(super) fn free<'a>(
    tx: &Tx<'_>,
    n: i64,
    record: &Record,
    names: impl Iterator<Item = &'a Resource>,
) -> Result<()> {
    for name in names {
        let hold = params![record.origin.tenant.as_str(), name.as_str(), n];
        execute(tx.db, "DELETE FROM holds WHERE tenant = ? AND name = ? AND call = ?", hold)?;
    }
    Ok(())
}

pub(crate) fn renew(tx: &Tx<'_>) -> Result<()> {
    for (id, n) in tx.running {
        let sql = "UPDATE calls SET lease = ? WHERE n = ? AND id = ? AND status = 'attempting'";
        execute(tx.db, sql, params![micros(tx.lease), n, id.to_string()])?;
    }
    Ok(())
}

/// Turns every attempt whose lease has run out unknown, and says whether there was one.
pub(crate) fn expire(tx: &mut Tx<'_>) -> Result<bool> {
    let sql = "SELECT n FROM calls WHERE status = 'attempting' AND lease < ?";
    let expired = numbers(tx.db, sql, [micros(tx.now)])?;
    for &n in &expired {
        apply(tx, n, calls::load(tx.db, n)?, Event::Expired(tx.now))?;
        tx.durable = true;
    }
    Ok(!expired.is_empty())
}
