//! For each name: its last write, and who holds it.

use readfirst::Resource;
use readfirst::store::Seq;
use rusqlite::{Connection, OptionalExtension, Statement, params};

use super::tx::Tx;
use super::{execute, signed};
use crate::error::{Error, Result};

const SELECT: &str = "SELECT written, holders FROM names WHERE tenant = ? AND name = ?";

#[derive(Default)]
pub(super) struct Mark {
    pub(super) written: Seq,
    holders: String,
}

impl Mark {
    pub(super) fn read(tx: &mut Tx<'_>, tenant: &str, name: &Resource) -> Result<Self> {
        Self::select(tx.statement(SELECT)?, tenant, name)
    }

    fn select(select: &mut Statement<'_>, tenant: &str, name: &Resource) -> Result<Self> {
        let mark = select.query_row([tenant, name.as_str()], |columns| {
            Ok(Self { written: Seq(i64::unsigned_abs(columns.get(0)?)), holders: columns.get(1)? })
        });
        Ok(mark.optional()?.unwrap_or_default())
    }

    /// The numbers of the rows that hold it, oldest first.
    pub(super) fn holders(&self) -> impl Iterator<Item = Result<i64>> {
        let numbers = self.holders.split_terminator(')').map(|n| n.trim_start_matches('(').parse());
        numbers.map(|n| n.map_err(|_| Error::refused("the store holds a damaged hold")))
    }
}

pub(crate) fn written(db: &Connection, tenant: &str, names: &[Resource]) -> Result<Vec<Seq>> {
    let mut select = db.prepare_cached(SELECT)?;
    names.iter().map(|name| Ok(Mark::select(&mut select, tenant, name)?.written)).collect()
}

pub(super) fn hold(tx: &mut Tx<'_>, tenant: &str, name: &Resource, n: i64) -> Result<()> {
    let sql =
        "INSERT OR FAIL INTO names VALUES (?, ?, 0, ?3) ON CONFLICT DO UPDATE SET holders = holders || ?3";
    tx.statement(sql)?.execute([tenant, name.as_str(), &format!("({n})")])?;
    Ok(())
}

/// Drops the hold of row `freed`, and notes a write.
pub(super) fn update(
    tx: &mut Tx<'_>,
    tenant: &str,
    name: &Resource,
    freed: Option<i64>,
    wrote: Option<Seq>,
) -> Result<()> {
    let (name, holder) = (name.as_str(), freed.map(|n| format!("({n})")).unwrap_or_default());
    if let Some(Seq(wrote)) = wrote {
        let sql = "INSERT OR FAIL INTO names VALUES (?, ?, ?3, '')
                   ON CONFLICT DO UPDATE SET written = ?3, holders = replace(holders, ?4, '')";
        tx.statement(sql)?.execute(params![tenant, name, signed(wrote), holder])?;
    } else if freed.is_some() {
        let (db, key) = (tx.db, [tenant, name, &holder]);
        execute(db, "DELETE FROM names WHERE tenant = ? AND name = ? AND holders = ? AND written = 0", key)?;
        execute(
            db,
            "UPDATE names SET holders = replace(holders, ?3, '') WHERE tenant = ?1 AND name = ?2",
            key,
        )?;
    }
    Ok(())
}
