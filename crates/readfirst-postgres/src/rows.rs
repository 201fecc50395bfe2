//! Reading and pruning the audit log.

use readfirst::audit::{Query, Row, Timestamp};
use readfirst::store::StoreError;
use serde_json::{Number, Value};

use crate::encode;
use crate::error::Fault;
use crate::pool::Pool;
use crate::select::Select;
use crate::writer::{Amend, Queue, Stored};

const EXPIRED: &str = "select entry::text, revision from readfirst.calls where status = 'attempting' and lease < clock_timestamp()";

const BY_RESOURCE: &str = "readfirst.calls_by_resource r join readfirst.calls c on c.id = r.call";

/// A piece at a time, so that no statement runs long.
const PRUNE: &str = "
    with removed as (
        delete from readfirst.calls where id = any (array(
            select id from readfirst.calls where started < $1 and status not in ('attempting', 'unknown')
            order by started limit 2000 for update skip locked
        )) returning id, started, resources, claims
    ), unindexed as (
        delete from readfirst.calls_by_resource r using removed, unnest(removed.resources) name
        where (r.resource, r.started, r.call) = (left(name, 256), removed.started, removed.id)
    ), freed as (
        delete from readfirst.holds h using removed, unnest(removed.claims) claim
        where (h.name, h.call) = (claim, removed.id)
    )
    select count(*) from removed";

/// Turns every attempt whose lease has run out unknown.
pub(crate) async fn expire(pool: &Pool, queue: &Queue) -> Result<(), StoreError> {
    let mut answers = Vec::new();
    for row in pool.query(EXPIRED, &[]).await? {
        let stored = Stored::read(&row)?;
        answers.extend(stored.map(|stored| queue.ask(|reply| Amend::expire(stored, Some(reply)))));
    }
    for answer in answers {
        answer.await?;
    }
    Ok(())
}

pub(crate) async fn find(pool: &Pool, query: &Query) -> Result<Vec<Row>, Fault> {
    let (from, order) = match query.resource {
        Some(_) => (BY_RESOURCE, ("r.started", "r.call")),
        None => ("readfirst.calls c", ("c.started", "c.id")),
    };
    let mut select = Select::new(from, order);
    select.name("r.resource", query.resource.as_ref().map(|resource| resource.as_str()));
    select.id("id", query.id);
    select.id("trace", query.trace);
    select.id("plan", query.plan);
    select.tenant(query.tenant.as_deref());
    select.name("left(actor, 256)", query.actor.as_deref());
    select.name("left(tool, 256)", query.tool.as_deref());
    select.filter("status = $", query.status.map(|status| status.as_str()));
    select.filter("writes = $", query.writes.then_some(true));
    select.filter(&format!("{} >= $", order.0), query.since.map(encode::time));
    select.filter(&format!("{} < $", order.0), query.until.map(encode::time));
    let argument = query.argument.as_ref().map(|(path, value)| holding(path, value)).transpose()?;
    select.filter("arguments @? $::text::jsonpath", argument);
    select
        .fetch(pool, (query.after, query.limit), |row: &Row| (row.started, row.id), |row| query.matches(row))
        .await
}

/// A JSON path that finds `value` under the last field of `path`, as a string or as the number or
/// flag that it spells. It looks at every depth, because lists may be nested.
fn holding(path: &str, value: &str) -> Result<String, Fault> {
    let (field, text) = (encode::json(&path.rsplit('.').next())?, encode::json(&value)?);
    let spelt = value.parse().map(Value::Bool).or_else(|_| value.parse::<Number>().map(Value::Number));
    let or_spelt = spelt.map(|spelt| format!(" || @ == {spelt}")).unwrap_or_default();
    Ok(format!("$.**.{field}.** ? (@ == {text}{or_spelt})"))
}

pub(crate) async fn prune(pool: &Pool, before: Timestamp) -> Result<u64, Fault> {
    pool.exhaust(PRUNE, &[&encode::time(before)]).await
}
