//! Opens the store that a command names, and pages through its rows.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use readfirst::audit::{Query, Row, Status, Timestamp};
use readfirst::store::Store;
use readfirst::{Gate, GateBuilder, Id};
use readfirst_postgres::Postgres;
use readfirst_sqlite::Sqlite;
use serde::de::{DeserializeOwned, IntoDeserializer};

const PAGE: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Location {
    /// The path of a SQLite store, or a postgres:// URL
    #[arg(short, long, env = "READFIRST_STORE", hide_env_values = true, value_name = "PATH|URL")]
    store: String,
    /// The schema of a PostgreSQL store
    #[arg(long, env = "READFIRST_SCHEMA", default_value = "readfirst", value_name = "NAME")]
    schema: String,
    /// Only this tenant; "" is the default tenant [default: every tenant]
    #[arg(long)]
    pub(crate) tenant: Option<String>,
}

impl Location {
    /// The store, and the beginnings of a gate on it. Nothing is ever created.
    pub(crate) async fn open(&self) -> Result<(Arc<dyn Store>, GateBuilder)> {
        fn both(store: impl Store + Clone) -> (Arc<dyn Store>, GateBuilder) {
            (Arc::new(store.clone()), Gate::builder(store))
        }

        let store = &self.store;
        if let Some(("postgres" | "postgresql", _)) = store.split_once("://") {
            return Ok(both(Postgres::options().schema(&self.schema).connect_existing(store).await?));
        }
        // Not echoed: a mistyped URL, or another form of connection string, may hold a password.
        ensure!(
            Path::new(store).exists() || !(store.contains("://") || store.contains(['@', '='])),
            "there is no store there: give the path of a SQLite file, or a URL that starts with postgres://"
        );
        Ok(both(Sqlite::open_existing(store)?))
    }

    pub(crate) async fn gate(&self) -> Result<Gate> {
        Ok(self.open().await?.1.build()?)
    }

    pub(crate) fn query(&self) -> Query {
        self.tenant.as_ref().map_or(Query::new().all_tenants(), |tenant| Query::new().tenant(tenant))
    }
}

#[derive(clap::Args)]
pub(crate) struct Selection {
    #[command(flatten)]
    pub(crate) location: Location,
    /// Only calls made for this actor
    #[arg(long)]
    actor: Option<String>,
    /// Only calls of this trace
    #[arg(long, value_name = "ID")]
    trace: Option<Id>,
    /// Only the steps of this plan
    #[arg(long, value_name = "ID")]
    plan: Option<Id>,
    /// Only calls to this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only calls that are attempting, succeeded, failed, unknown, refused, shadowed or held
    #[arg(long, value_parser = named::<Status>)]
    status: Option<Status>,
    /// Only calls to write and destructive tools
    #[arg(long)]
    writes: bool,
    /// Only calls that name this resource, such as order:42
    #[arg(long)]
    resource: Option<String>,
    /// Only calls with this value in their arguments, such as items.sku=A1
    #[arg(long, value_name = "PATH=VALUE", value_parser = pair)]
    argument: Option<(String, String)>,
    /// Only calls from this time on: 2026-03-01 (UTC), 2026-03-01T09:30:00+01:00, or an age such as 7d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only calls before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl Selection {
    pub(crate) fn query(self) -> Query {
        let mut query = self.location.query().limit(usize::MAX);
        (query.actor, query.trace, query.plan, query.tool) = (self.actor, self.trace, self.plan, self.tool);
        (query.status, query.writes, query.argument) = (self.status, self.writes, self.argument);
        (query.resource, query.since, query.until) = (self.resource.map(Into::into), self.since, self.until);
        query
    }
}

/// Hands over each row of `query`, holding one page at a time.
pub(crate) async fn each_row(gate: &Gate, mut query: Query, mut take: impl FnMut(Row)) -> Result<()> {
    while query.limit > 0 {
        let rows = gate.audit(query.clone().limit(query.limit.min(PAGE))).await?;
        let left = if rows.len() < PAGE { 0 } else { query.limit - PAGE };
        query = rows.last().into_iter().fold(query.limit(left), Query::after);
        rows.into_iter().for_each(&mut take);
    }
    Ok(())
}

/// A status, by the name that it is stored under.
pub(crate) fn named<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(text.into_deserializer())
}

pub(crate) fn person(name: &str) -> Result<String, &'static str> {
    let name = name.trim();
    if name.is_empty() { Err("give a person's name") } else { Ok(name.into()) }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(path, value)| (path.into(), value.into())).ok_or("write it as PATH=VALUE")
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let utc = jiff::tz::TimeZone::UTC;
    let moment = text.parse::<jiff::Timestamp>();
    let moment = moment.or_else(|_| utc.to_timestamp(text.parse()?));
    let moment = moment.or_else(|_| {
        let age = text.parse::<jiff::Span>()?.abs();
        jiff::Timestamp::now().to_zoned_datetime(utc).checked_sub(age).map(|then| then.timestamp())
    });
    moment
        .and_then(SystemTime::try_from)
        .map(Into::into)
        .map_err(|_| "write 2026-03-01, 2026-03-01T09:30:00Z or 7d")
}
