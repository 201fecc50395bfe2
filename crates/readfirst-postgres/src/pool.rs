//! Statements that finish or fail within a time limit.

use std::time::Duration;

use deadpool_postgres::{Client, Hook, HookError, Manager};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Fault, FaultKind};
use crate::schema::Schema;

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A step must see what was committed while it waited for its locks. The usual default is left
/// alone, so that nothing is set on a connection that a pooler shares.
const READ_COMMITTED: &str = "select set_config('default_transaction_isolation', 'read committed', false)
    where current_setting('default_transaction_isolation') <> 'read committed'";

/// How to reach one store.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
    pub(crate) schema: Schema,
}

#[derive(Clone)]
pub(crate) struct Pool {
    connections: deadpool_postgres::Pool,
    tls: MakeRustlsConnect,
    schema: Schema,
    limit: Duration,
}

impl Server {
    /// Up to `size` connections, opened as they are needed, whose statements may each take `limit`.
    pub(crate) fn pool(&self, size: usize, limit: Duration) -> Result<Pool, Fault> {
        let connections =
            deadpool_postgres::Pool::builder(Manager::new(self.config.clone(), self.tls.clone()))
                .max_size(size)
                .post_create(Hook::async_fn(|client, _| {
                    Box::pin(async { client.batch_execute(READ_COMMITTED).await.map_err(HookError::Backend) })
                }))
                .build()
                .map_err(Fault::refused)?;
        Ok(Pool { connections, tls: self.tls.clone(), schema: self.schema.clone(), limit })
    }
}

impl Pool {
    pub(crate) async fn client(&self) -> Result<Client, Fault> {
        Ok(timeout(self.limit, self.connections.get()).await.map_err(|_| Fault::too_slow(self.limit))??)
    }

    /// Runs a statement that is safe to repeat, once more if its connection turns out to be broken.
    pub(crate) async fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Fault> {
        self.run_twice(sql, parameters, true).await
    }

    /// The one number that a statement answers with.
    pub(crate) async fn number(&self, sql: &str, parameters: Parameters<'_>) -> Result<i64, Fault> {
        let rows = self.query(sql, parameters).await?;
        Ok(rows.first().ok_or_else(|| Fault::damaged("no answer"))?.try_get(0)?)
    }

    /// Repeats a statement until it counts nothing, and adds up its counts.
    pub(crate) async fn exhaust(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64, Fault> {
        let mut total = 0;
        while let count @ 1.. = self.number(sql, parameters).await? {
            total += count.unsigned_abs();
        }
        Ok(total)
    }

    pub(crate) async fn query_once(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Fault> {
        self.run(sql, parameters, true).await
    }

    /// As `query`, but planned anew for its parameters.
    pub(crate) async fn search(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Fault> {
        self.run_twice(sql, parameters, false).await
    }

    async fn run_twice(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        cached: bool,
    ) -> Result<Vec<Row>, Fault> {
        match self.run(sql, parameters, cached).await {
            Err(fault) if fault.kind == FaultKind::Lost => self.run(sql, parameters, cached).await,
            result => result,
        }
    }

    async fn run(&self, sql: &str, parameters: Parameters<'_>, cached: bool) -> Result<Vec<Row>, Fault> {
        let deadline = Instant::now() + self.limit;
        let client = self.client().await?;
        let sql = self.schema.qualify(sql);
        let running = async {
            let statement =
                if cached { client.prepare_cached(&sql).await } else { client.prepare(&sql).await };
            client.query(&statement?, parameters).await
        };
        match timeout_at(deadline, running).await.map(|result| result.map_err(Fault::from)) {
            Ok(Err(fault)) if fault.kind == FaultKind::Lost => {
                // Whatever broke this connection has probably broken the idle ones.
                drop(Client::take(client));
                self.connections.retain(|_, _| false);
                Err(fault)
            }
            Ok(result) => result,
            Err(_elapsed) => {
                let (token, tls) = (Client::take(client).cancel_token(), self.tls.clone());
                tokio::spawn(timeout(self.limit, async move { token.cancel_query(tls).await }));
                Err(Fault::too_slow(self.limit))
            }
        }
    }
}
