//! The versions of the schema, and moving between them.

use readfirst::Id;
use readfirst::store::Identity;
use rusqlite::{Connection, TransactionBehavior};

use crate::error::{Error, Problem, Result};

/// "RdFs", in the file's header.
const APPLICATION_ID: i32 = 0x5264_4673;

/// The script at index `n` takes version `n` to `n + 1`. A released script is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("v1.sql")];

/// How far the clock jumps when the store is opened.
///
/// The end of a write is not synced, so a power cut can lose numbers that have dated reads. Every
/// process opens the store again after one, and jumps past them: each belongs to a write that was
/// running at the last sync, and there are never this many.
const LEAP: i64 = 1 << 24;

/// The file's schema version, which is zero if it is empty.
pub(crate) fn version(db: &Connection) -> Result<usize> {
    let (application, found, objects): (i32, i64, i64) = db.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    let known = MIGRATIONS.len() as u32;
    match (application, u32::try_from(found), objects) {
        (0, Ok(0), 0) => Ok(0),
        (APPLICATION_ID, Ok(found), _) if found > known => Err(Problem::Newer { found, known }.into()),
        (APPLICATION_ID, Ok(found @ 1..), _) => Ok(found as usize),
        _ => Err(Problem::Foreign.into()),
    }
}

/// Brings the schema up to date and moves the clock on, in one transaction.
pub(crate) fn prepare(db: &mut Connection) -> Result<Identity> {
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = version(&tx)?;
    for (script, version) in MIGRATIONS.iter().zip(1..).skip(found) {
        tx.execute_batch(script)?;
        tx.pragma_update(None, "user_version", version)?;
    }
    if found == 0 {
        tx.pragma_update(None, "application_id", APPLICATION_ID)?;
        tx.execute("INSERT INTO store VALUES (?, randomblob(16), 0, 0)", [Id::mint().to_string()])?;
    }
    tx.execute("UPDATE store SET clock = clock + ?", [LEAP])?;
    let (id, secret): (String, _) = tx.query_row("SELECT id, secret FROM store", [], |row| row.try_into())?;
    tx.commit()?;
    Ok(Identity { id: id.parse().map_err(Error::refused)?, secret })
}
