//! Plans, and what is sealed with them.

use readfirst::Id;
use readfirst::plan::{Plan, PlanQuery};
use rusqlite::{Connection, params};

use super::select::Select;
use super::tx::Tx;
use super::{execute, from_json, micros, signed, value};
use crate::error::Result;

/// The deadline and the fingerprint, which only an open plan has in its columns.
fn while_open(plan: &Plan) -> (Option<i64>, Option<String>) {
    let open = Some(plan).filter(|plan| plan.status.is_open());
    (open.map(|plan| micros(plan.deadline)), open.and_then(|plan| Some(plan.fingerprint?.to_string())))
}

pub(crate) fn add(tx: &mut Tx<'_>, plan: &Plan, json: &str, sealed: &str) -> Result<Plan> {
    tx.durable = true;
    let (tenant, (deadline, fingerprint)) = (plan.tenant.as_str(), while_open(plan));
    let sql = "SELECT plan FROM plans WHERE tenant = ? AND fingerprint = ?";
    if let Some(twin) = value::<String>(tx.db, sql, params![tenant, fingerprint])? {
        return from_json(&twin);
    }
    let (id, created, revision) = (plan.id.to_string(), micros(plan.created), signed(plan.revision));
    let (proposer, status) = (plan.proposer.as_str(), plan.status.as_str());
    let columns = params![id, created, tenant, proposer, status, revision, deadline, fingerprint, json];
    execute(tx.db, "INSERT INTO plans VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", columns)?;
    if plan.status.is_open() {
        let sql = "INSERT INTO sealed SELECT ?, zeroblob(page_size), ? FROM pragma_page_size";
        execute(tx.db, sql, params![tx.db.last_insert_rowid(), sealed])?;
    }
    Ok(plan.clone())
}

pub(crate) fn replace(tx: &mut Tx<'_>, plan: &Plan, json: &str) -> Result<bool> {
    let (id, (deadline, fingerprint)) = (plan.id.to_string(), while_open(plan));
    let sql = "UPDATE plans SET status = ?3, revision = ?2, deadline = ?4, fingerprint = ?5, plan = ?6
               WHERE id = ?1 AND revision = ?2 - 1";
    let columns = params![id, signed(plan.revision), plan.status.as_str(), deadline, fingerprint, json];
    let replaced = execute(tx.db, sql, columns)? == 1;
    if replaced && !plan.status.is_open() {
        execute(tx.db, "DELETE FROM sealed WHERE plan = (SELECT n FROM plans WHERE id = ?)", [id])?;
        tx.effects.erased = true;
    }
    tx.durable = replaced;
    Ok(replaced)
}

pub(crate) fn sealed(db: &Connection, plan: Id) -> Result<Option<String>> {
    value(
        db,
        "SELECT content FROM sealed WHERE plan = (SELECT n FROM plans WHERE id = ?)",
        [plan.to_string()],
    )
}

pub(crate) fn find(db: &Connection, query: &PlanQuery) -> Result<Vec<Plan>> {
    // With no statistics, SQLite cannot tell that few plans are overdue or one person's.
    let from = match query {
        PlanQuery { id: None, due: Some(_), .. } => "plans INDEXED BY plans_by_deadline",
        PlanQuery { id: None, proposer: Some(_), .. } => "plans INDEXED BY plans_by_proposer",
        _ => "plans",
    };
    Select::new("plan", from)
        .text("id = ?", query.id)
        .text("tenant = ?", query.tenant.as_ref())
        .text("proposer = ?", query.proposer.as_ref())
        .text("status = ?", query.status)
        .time("deadline <= ?", query.due)
        .after("created", query.after)
        .newest(db, "created", query.limit, |columns| from_json(&columns.get::<_, String>(0)?).map(Some))
}
