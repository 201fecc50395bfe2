//! Plans. Each change is one statement.

use readfirst::Id;
use readfirst::audit::Timestamp;
use readfirst::plan::{Plan, PlanQuery};

use crate::encode;
use crate::error::Fault;
use crate::pool::Pool;
use crate::select::Select;

const ADD: &str = "
    with added as (
        insert into readfirst.plans
            (id, created, deadline, tenant, proposer, subject, status, entry, open, twin, revision)
        select $1::text::uuid, $2, $3, $4, $5, $6, $7, $8::text::json, $9, $10::text::uuid, $11
        where readfirst.durably()
        on conflict do nothing returning id, open
    ), sealed as (
        insert into readfirst.sealed select id, $12 from added where open
    )
    select from added";

const IN_THE_WAY: &str =
    "select entry::text from readfirst.plans where id = $1::text::uuid or (open and twin = $2::text::uuid)";

const REPLACE: &str = "
    with replaced as (
        update readfirst.plans set deadline = $2, status = $3, entry = $4::text::json, open = $5, revision = $6
        where id = $1::text::uuid and revision = $6::bigint - 1 and readfirst.durably()
        returning id, open
    ), erased as (
        delete from readfirst.sealed where plan = (select id from replaced where not open)
    )
    select from replaced";

const PRUNE: &str = "
    with removed as (
        delete from readfirst.plans where id = any (array(
            select id from readfirst.plans where created < $1 and not open limit 500 for update skip locked
        )) returning id
    )
    select count(*) from removed";

pub(crate) async fn add(pool: &Pool, plan: Plan, sealed: &str) -> Result<Plan, Fault> {
    let (id, entry) = (plan.id.to_string(), encode::json(&plan)?);
    let twin =
        plan.fingerprint.map(|fingerprint| encode::key(&plan.tenant, &fingerprint.to_string()).to_string());
    let (created, deadline) = (encode::time(plan.created), encode::time(plan.deadline));
    let [tenant, proposer, subject] = [&*plan.tenant, &plan.proposer, &plan.subject].map(encode::text);
    let (status, open, revision) =
        (plan.status.as_str(), plan.status.is_open(), encode::bigint(plan.revision));
    let sealed = sealed.as_bytes();
    // It goes round again only if the plan in its way ends between the two statements.
    loop {
        let columns: crate::pool::Parameters<'_> = &[
            &id, &created, &deadline, &tenant, &proposer, &subject, &status, &entry, &open, &twin, &revision,
            &sealed,
        ];
        if !pool.query(ADD, columns).await?.is_empty() {
            return Ok(plan);
        }
        if let Some(row) = pool.query(IN_THE_WAY, &[&id, &twin]).await?.first() {
            return encode::from_json(row.try_get(0)?);
        }
    }
}

pub(crate) async fn replace(pool: &Pool, plan: &Plan) -> Result<bool, Fault> {
    let (id, deadline, entry) = (plan.id.to_string(), encode::time(plan.deadline), encode::json(plan)?);
    let (status, open, revision) =
        (plan.status.as_str(), plan.status.is_open(), encode::bigint(plan.revision));
    // Sent once: a repeat could not tell its own success from a rival's.
    Ok(!pool.query_once(REPLACE, &[&id, &deadline, &status, &entry, &open, &revision]).await?.is_empty())
}

pub(crate) async fn sealed(pool: &Pool, plan: Id) -> Result<Option<String>, Fault> {
    let select = "select sealed from readfirst.sealed where plan = $1::text::uuid";
    let rows = pool.query(select, &[&plan.to_string()]).await?;
    rows.first().map(|row| String::from_utf8(row.try_get(0)?).map_err(Fault::damaged)).transpose()
}

pub(crate) async fn find(pool: &Pool, query: &PlanQuery) -> Result<Vec<Plan>, Fault> {
    let mut select = Select::new("readfirst.plans", ("created", "id"));
    select.id("id", query.id);
    select.tenant(query.tenant.as_deref());
    select.name("left(proposer, 256)", query.proposer.as_deref());
    select.filter("status = $", query.status.map(|status| status.as_str()));
    select.filter("open and deadline <= $", query.due.map(encode::time));
    let place = |plan: &Plan| (plan.created, plan.id);
    select.fetch(pool, (query.after, query.limit), place, |plan| query.matches(plan)).await
}

pub(crate) async fn prune(pool: &Pool, before: Timestamp) -> Result<u64, Fault> {
    pool.exhaust(PRUNE, &[&encode::time(before)]).await
}
