//! For each name: its last write, and who holds it.

use readfirst::Resource;
use readfirst::store::Seq;
use rusqlite::{Connection, OptionalExtension, params};

use super::{execute, signed};
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Mark {
    pub(crate) written: Seq,
    holders: String,
}

impl Mark {
    pub(crate) fn read(db: &Connection, tenant: &str, name: &Resource) -> Result<Self> {
        let mut select =
            db.prepare_cached("SELECT written, holders FROM names WHERE tenant = ? AND name = ?")?;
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

pub(super) fn hold(db: &Connection, tenant: &str, name: &Resource, n: i64) -> Result<()> {
    let sql =
        "INSERT OR FAIL INTO names VALUES (?, ?, 0, ?3) ON CONFLICT DO UPDATE SET holders = holders || ?3";
    execute(db, sql, [tenant, name.as_str(), &format!("({n})")]).map(drop)
}

/// Drops the hold of row `freed`, and notes a write.
pub(super) fn update(
    db: &Connection,
    tenant: &str,
    name: &Resource,
    freed: Option<i64>,
    wrote: Option<Seq>,
) -> Result<()> {
    let (name, holder) = (name.as_str(), freed.map(|n| format!("({n})")).unwrap_or_default());
    if let Some(Seq(wrote)) = wrote {
        let sql = "INSERT OR FAIL INTO names VALUES (?, ?, ?3, '')
                   ON CONFLICT DO UPDATE SET written = ?3, holders = replace(holders, ?4, '')";
        execute(db, sql, params![tenant, name, signed(wrote), holder])?;
    } else if freed.is_some() {
        let key = [tenant, name, &holder];
        execute(db, "DELETE FROM names WHERE tenant = ? AND name = ? AND holders = ? AND written = 0", key)?;
        execute(
            db,
            "UPDATE names SET holders = replace(holders, ?3, '') WHERE tenant = ?1 AND name = ?2",
            key,
        )?;
    }
    Ok(())
}
