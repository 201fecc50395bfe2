//! The life of a write: its holds, its lease and its number in the sequence.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use readfirst::Id;
use readfirst::audit::{Record, Row, Status};
use readfirst::store::{Applied, Event, Seq, Standing};
use rusqlite::params;

use super::calls::{self, Encoded};
use super::names::{self, Mark};
use super::tx::Tx;
use super::{execute, micros, numbers, value};
use crate::error::{Error, Result};

pub(crate) fn probe(tx: &mut Tx<'_>, record: &Record, passes: &[Id]) -> Result<Standing> {
    let (mut written, mut passed) = (HashMap::new(), HashSet::new());
    for name in record.claims() {
        let mark = Mark::read(tx, &record.origin.tenant, name)?;
        for n in mark.holders() {
            let n = n?;
            if passed.contains(&n) {
                continue;
            }
            expire(tx, n)?;
            let row = calls::load(tx.db, n)?;
            if passes.contains(&row.id) {
                passed.insert(n);
            // On expiring, a row lets go of what it only rested on.
            } else if row.holds().any(|held| held == name) {
                return Ok(Standing::Held(Box::new(row)));
            }
        }
        written.insert(name, mark.written);
    }
    Ok(Standing::of(record, tx.clock, |resource| written[resource]))
}

pub(crate) fn begin(tx: &mut Tx<'_>, row: &Encoded, passes: &[Id]) -> Result<Standing> {
    let record = &row.record;
    let standing = probe(tx, record, passes)?;
    if let Standing::Clear { .. } = standing {
        let n = row.insert(tx)?.ok_or_else(|| Error::refused("this call already has a row"))?;
        record.claims().try_for_each(|name| names::hold(tx, &record.origin.tenant, name, n))?;
        tx.effects.began.push((record.id, n));
        tx.durable = true;
    }
    Ok(standing)
}

pub(crate) fn amend(tx: &mut Tx<'_>, record: &Arc<Record>, event: &Event) -> Result<Option<Seq>> {
    // Nearly always the row is as this store began it, and need not be read back.
    if let (Event::Ended(_), Some(&n)) = (event, tx.running.get(&record.id)) {
        let mut row = Row::attempting(record.clone());
        let applied = row.apply(event.clone());
        if calls::save_first(tx, n, &row)? {
            return follow(tx, n, &row, applied).map(Some);
        }
    }
    tx.durable = true;
    let sql = "SELECT n FROM records WHERE started = ? AND id = ?";
    let n = value(tx.db, sql, params![micros(record.started), record.id.to_string()])?;
    n.map_or(Ok(None), |n| apply(tx, n, event.clone()))
}

fn apply(tx: &mut Tx<'_>, n: i64, event: Event) -> Result<Option<Seq>> {
    let mut row = calls::load(tx.db, n)?;
    match row.apply(event) {
        Applied::Ignored => Ok(None),
        applied => calls::save(tx.db, n, &row).and_then(|()| follow(tx, n, &row, applied)).map(Some),
    }
}

/// Brings the names of row `n` into line with it, and gives the clock.
fn follow(tx: &mut Tx<'_>, n: i64, row: &Row, applied: Applied) -> Result<Seq> {
    let wrote = applied == Applied::Wrote;
    tx.clock.0 += u64::from(wrote);
    let kept: HashSet<_> = row.holds().collect();
    let targets = row.targets.iter().map(|target| (&target.resource, target.changes));
    for (name, changes) in targets.chain(row.once.iter().chain(&row.lane).map(|name| (name, false))) {
        let (freed, wrote) = ((!kept.contains(name)).then_some(n), (wrote && changes).then_some(tx.clock));
        names::update(tx, &row.origin.tenant, name, freed, wrote)?;
    }
    Ok(tx.clock)
}

pub(crate) fn renew(tx: &Tx<'_>) -> Result<()> {
    for (id, n) in tx.running {
        let sql = "UPDATE records SET lease = ? WHERE n = ? AND id = ?";
        execute(tx.db, sql, params![micros(tx.lease), n, id.to_string()])?;
    }
    Ok(())
}

/// Turns row `n` unknown, if it is an attempt whose lease has run out.
fn expire(tx: &mut Tx<'_>, n: i64) -> Result<()> {
    let sql = "SELECT n FROM calls WHERE n = ? AND status = ? AND lease < ?";
    if value::<i64>(tx.db, sql, params![n, Status::Attempting.as_str(), micros(tx.now)])?.is_some() {
        tx.durable = true;
        apply(tx, n, Event::Expired(tx.now))?;
    }
    Ok(())
}

/// Expires what is due among the attempts that have been indexed.
pub(crate) fn expire_indexed(tx: &mut Tx<'_>) -> Result<()> {
    let attempts = numbers(tx.db, "SELECT call FROM call_index WHERE field = 'status'", [])?;
    attempts.into_iter().try_for_each(|n| expire(tx, n))
}
