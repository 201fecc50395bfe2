//! An audit row, to and from the columns of `calls`.

use std::borrow::Cow;
use std::sync::Arc;

use readfirst::Kind;
use readfirst::audit::{End, Record, Row, Settlement, Status};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::tx::Tx;
use super::{execute, from_json, micros};
use crate::error::Result;

/// The columns that [`decode`] reads.
pub(super) const COLUMNS: &str = "record, arguments, status, outcome";

const SET_OUTCOME: &str = "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)";

#[derive(Serialize, Deserialize)]
struct Outcome<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<Cow<'a, End>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settlement: Option<Cow<'a, Settlement>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    late: Option<Cow<'a, End>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    holding: bool,
}

fn outcome(row: &Row) -> Result<String> {
    Ok(serde_json::to_string(&Outcome {
        end: row.end.as_ref().map(Cow::Borrowed),
        settlement: row.settlement.as_deref().map(Cow::Borrowed),
        late: row.late.as_deref().map(Cow::Borrowed),
        holding: row.holding,
    })?)
}

/// A new row as text. The caller's thread makes it, because all writes queue for the writer's.
pub(crate) struct Encoded {
    pub(super) record: Arc<Record>,
    status: Status,
    id: String,
    trace: String,
    resources: String,
    rest: String,
    outcome: String,
}

impl Encoded {
    pub(crate) fn new(row: &Row) -> Result<Self> {
        let mut rest = Record::clone(row);
        rest.arguments.clear();
        Ok(Self {
            record: row.record.clone(),
            status: row.status,
            id: row.id.to_string(),
            trace: row.origin.trace.to_string(),
            resources: serde_json::to_string(&row.resources().collect::<Vec<_>>())?,
            rest: serde_json::to_string(&rest)?,
            outcome: outcome(row)?,
        })
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.record.arguments.len() + 2 * self.rest.len() + self.resources.len() + self.outcome.len()
    }

    /// Gives the row's number, or nothing if the call already has a row.
    pub(crate) fn insert(&self, tx: &mut Tx<'_>) -> Result<Option<i64>> {
        let (record, origin) = (&self.record, &self.record.origin);
        let kind = match record.kind {
            Kind::Read => "read",
            Kind::Write => "write",
            Kind::Destructive => "destructive",
        };
        let lease = (self.status == Status::Attempting).then_some(micros(tx.lease));
        let sql = "INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let added = tx.statement(sql)?.execute(params![
            self.id,
            micros(record.started),
            lease,
            origin.tenant.as_str(),
            origin.actor.as_str(),
            self.trace,
            origin.plan.as_ref().map(|plan| plan.id.to_string()),
            record.tool.as_str(),
            kind,
            self.resources,
            self.rest,
            record.arguments,
        ])?;
        let n = (added == 1).then(|| tx.db.last_insert_rowid());
        tx.unindexed += added as i64;
        if n.is_some() && self.status != Status::Attempting {
            tx.statement(SET_OUTCOME)?.execute(params![n, self.status.as_str(), self.outcome])?;
        }
        Ok(n)
    }
}

/// Saves how row `n` stands now.
pub(super) fn save(db: &Connection, n: i64, row: &Row) -> Result<()> {
    execute(db, SET_OUTCOME, params![n, row.status.as_str(), outcome(row)?]).map(drop)
}

/// Saves how row `n` ended, unless it has an outcome already or has been pruned. Says whether it did.
pub(super) fn save_first(tx: &mut Tx<'_>, n: i64, row: &Row) -> Result<bool> {
    // A null status is ignored too. `INSERT … SELECT` would journal each page that it touches.
    let sql =
        "INSERT OR IGNORE INTO outcomes VALUES (?3, (SELECT ?1 FROM records WHERE n = ?3 AND id = ?4), ?2)";
    Ok(tx.statement(sql)?.execute(params![row.status.as_str(), outcome(row)?, n, row.id.to_string()])? == 1)
}

pub(super) fn decode(columns: &rusqlite::Row<'_>) -> Result<Row> {
    let (record, arguments, status, outcome): (String, String, String, String) = columns.try_into()?;
    let mut record: Record = from_json(&record)?;
    record.arguments = arguments;
    let outcome: Outcome<'_> = from_json(&outcome)?;
    let mut row = Row::attempting(Arc::new(record));
    row.status = serde_json::from_value(status.into())?;
    row.end = outcome.end.map(Cow::into_owned);
    row.settlement = outcome.settlement.map(|settlement| Box::new(settlement.into_owned()));
    row.late = outcome.late.map(|late| Box::new(late.into_owned()));
    row.holding = outcome.holding;
    Ok(row)
}

pub(super) fn load(db: &Connection, n: i64) -> Result<Row> {
    let mut select = db.prepare_cached(&format!("SELECT {COLUMNS} FROM calls WHERE n = ?"))?;
    select.query_row([n], |columns| Ok(decode(columns)))?
}
