//! Creating, migrating and recognising the store's tables.

use deadpool_postgres::{Client, GenericClient};
use readfirst::Id;
use readfirst::store::Identity;
use ring::rand::{SystemRandom, generate};

use crate::error::{ConnectError, Fault};

/// The `n`th of these turns format `n` into format `n + 1`.
const MIGRATIONS: &[&str] = &[include_str!("1.sql")];

/// The version of the tables that this release reads and writes.
pub const FORMAT: i32 = MIGRATIONS.len() as i32;

/// The name of a schema, known to be safe between double quotes.
#[derive(Debug, Clone)]
pub(crate) struct Schema(String);

impl Schema {
    pub(crate) fn new(name: &str) -> Result<Self, ConnectError> {
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        if !(1..=63).contains(&name.len()) || !name.bytes().all(plain) {
            let rule = "1 to 63 lower-case letters, digits and underscores";
            return Err(ConnectError::Settings(format!("the schema name {name:?} is not {rule}")));
        }
        Ok(Self(name.into()))
    }

    /// Points SQL that is written for the default schema at this one. A search path would do the
    /// same, but a connection pooler would pass it on to other clients.
    pub(crate) fn qualify(&self, sql: &str) -> String {
        sql.replace("readfirst.", &format!("\"{}\".", self.0))
    }

    /// Checks the store's format, after creating or migrating it if `may_change`.
    pub(crate) async fn open(&self, client: &mut Client, may_change: bool) -> Result<Identity, ConnectError> {
        let encoding: String =
            client.query_one_scalar("show server_encoding", &[]).await.map_err(Fault::from)?;
        if encoding != "UTF8" {
            return Err(ConnectError::Settings(format!("the database's encoding is {encoding}, not UTF8")));
        }
        let mut found = self.format(client).await?;
        if found < FORMAT && may_change {
            found = self.migrate(client).await?;
        }
        match found {
            FORMAT => Ok(self.identity(client).await?),
            0 => Err(ConnectError::NoStore { schema: self.0.clone() }),
            found => Err(ConnectError::Format { schema: self.0.clone(), found }),
        }
    }

    /// The stored format, or zero if there is no store.
    async fn format(&self, client: &impl GenericClient) -> Result<i32, Fault> {
        let exists = "select from pg_tables where schemaname = $1 and tablename = 'store'";
        if client.query_opt(exists, &[&self.0]).await?.is_none() {
            return Ok(0);
        }
        Ok(client.query_one(&self.qualify("select format from readfirst.store"), &[]).await?.try_get(0)?)
    }

    async fn migrate(&self, client: &mut Client) -> Result<i32, Fault> {
        let transaction = client.transaction().await?;
        // Hosts that start together take turns, and one that stalls loses its turn.
        transaction.batch_execute("set local idle_in_transaction_session_timeout = '5s'").await?;
        transaction.execute("select pg_advisory_xact_lock(hashtext('readfirst ' || $1))", &[&self.0]).await?;
        let found = self.format(&transaction).await?;
        if !(0..FORMAT).contains(&found) {
            return Ok(found);
        }
        // `if not exists` would ask for a privilege that the owner of a ready-made schema may lack.
        if transaction.query_opt("select from pg_namespace where nspname = $1", &[&self.0]).await?.is_none() {
            transaction.batch_execute(&format!("create schema \"{}\"", self.0)).await?;
        }
        for migration in &MIGRATIONS[found as usize..] {
            transaction.batch_execute(&self.qualify(migration)).await?;
        }
        if found == 0 {
            let secret: [u8; 16] = generate(&SystemRandom::new())
                .map_err(|_| Fault::refused("no source of randomness"))?
                .expose();
            let insert = "insert into readfirst.store (format, id, secret) values (0, $1::text::uuid, $2)";
            transaction.execute(&self.qualify(insert), &[&Id::mint().to_string(), &&secret[..]]).await?;
        }
        let stamp = "update readfirst.store set format = $1 where readfirst.durably()";
        transaction.execute(&self.qualify(stamp), &[&FORMAT]).await?;
        transaction.commit().await?;
        Ok(FORMAT)
    }

    async fn identity(&self, client: &Client) -> Result<Identity, Fault> {
        let select = "select replace(id::text, '-', ''), secret from readfirst.store";
        let row = client.query_one(&self.qualify(select), &[]).await?;
        let id = row.try_get::<_, &str>(0)?.parse().map_err(Fault::damaged)?;
        let secret = row.try_get::<_, &[u8]>(1)?.try_into().map_err(Fault::damaged)?;
        Ok(Identity { id, secret })
    }
}
