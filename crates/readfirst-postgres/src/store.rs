use std::fmt;
use std::sync::Arc;

use readfirst::audit::{Query, Record, Row, Timestamp};
use readfirst::plan::{Plan, PlanQuery};
use readfirst::store::{Answer, Event, Identity, Seq, Standing, Store, StoreError};
use readfirst::{Id, Resource};

use crate::error::{ConnectError, Fault};
use crate::options::Options;
use crate::pool::{Pool, Server};
use crate::worker::Worker;
use crate::writer::{Amend, Job, Leases, Queue, Writer};
use crate::{encode, plans, rows};

const WRITTEN: &str = "
    select coalesce((select seq from readfirst.last_writes where name = wanted.name), 0)
    from unnest($1::text[]::uuid[]) with ordinality wanted (name, place) order by place";

/// A store in a PostgreSQL database, shared by every host that connects to it. Clones share one
/// thread and up to eight connections.
///
/// Dropping the last clone blocks until its queued rows are durable, or the server has failed to
/// take them.
#[derive(Clone)]
pub struct Postgres(Arc<Inner>);

struct Inner {
    identity: Identity,
    queue: Queue,
    /// For what a call waits on. Slow audit queries have their own pool, and cannot starve it.
    lookups: Pool,
    searches: Pool,
    worker: Worker,
}

impl Postgres {
    /// Connects to `postgres://user:password@host:port/database`, and creates or migrates the
    /// store's tables. Any number of hosts may do so at once. It needs no particular runtime.
    ///
    /// A server on another machine must offer TLS with a valid certificate, unless the URL's
    /// `sslmode` asks for less. `sslrootcert` names a file of certificates to trust.
    ///
    /// # Errors
    /// See [`ConnectError`].
    pub async fn connect(url: &str) -> Result<Self, ConnectError> {
        Self::options().connect(url).await
    }

    /// As [`connect`](Self::connect), but never creates or migrates anything.
    ///
    /// # Errors
    /// [`ConnectError::NoStore`] if there is no store, and as `connect`.
    pub async fn connect_existing(url: &str) -> Result<Self, ConnectError> {
        Self::options().connect_existing(url).await
    }

    /// The default options, to change before connecting.
    pub fn options() -> Options {
        Options::default()
    }

    pub(crate) async fn start(
        server: Server,
        options: Options,
        may_change: bool,
    ) -> Result<Self, ConnectError> {
        let (brief, long) = (options.timeout, 6 * options.timeout);
        let (writes, lookups, searches) =
            (server.pool(2, brief)?, server.pool(4, brief)?, server.pool(2, long)?);
        let leases = Leases::new(options.lease);
        let (writer, queue) = Writer::new(writes.clone(), leases.clone());
        let worker = Worker::start(writer).map_err(Fault::refused)?;
        worker.background(leases.keep_renewing(writes.clone()));
        let opening = worker.run(async move {
            let mut client = writes.client().await?;
            let opening = tokio::time::timeout(long, server.schema.open(&mut client, may_change));
            opening.await.map_err(|_| Fault::too_slow(long))
        });
        let identity = opening.await.map_err(|error| ConnectError::Server(error.to_string()))??;
        Ok(Self(Arc::new(Inner { identity, queue, lookups, searches, worker })))
    }

    fn look_up<T: Send + 'static, Work>(&self, work: impl FnOnce(Pool) -> Work) -> Answer<T>
    where
        Work: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        self.0.worker.run(work(self.0.lookups.clone()))
    }

    fn stand(&self, record: &Arc<Record>, passes: &[Id], begin: bool) -> Answer<Standing> {
        self.0.queue.ask(|reply| Job::Stand { record: record.clone(), passes: passes.to_vec(), begin, reply })
    }
}

impl Store for Postgres {
    fn identity(&self) -> Identity {
        self.0.identity
    }

    fn clock(&self) -> Answer<Seq> {
        // Reads ask the time first. If they did not wait for a writer that is behind, their rows
        // would hold up writes, and then be dropped.
        let turn = self.0.queue.is_crowded().then(|| self.0.queue.ask(Job::Barrier));
        self.look_up(|pool| async move {
            if let Some(turn) = turn {
                let _ = turn.await;
            }
            Ok(encode::seq(pool.number("select readfirst.clock()", &[]).await?))
        })
    }

    fn written(&self, tenant: &str, resources: &[Resource]) -> Answer<Vec<Seq>> {
        let names: Vec<_> =
            resources.iter().map(|name| encode::key(tenant, name.as_str()).to_string()).collect();
        self.look_up(|pool| async move {
            pool.query(WRITTEN, &[&names]).await?.iter().map(|row| Ok(encode::seq(row.try_get(0)?))).collect()
        })
    }

    fn begin(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing> {
        self.stand(record, passes, true)
    }

    fn probe(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing> {
        self.stand(record, passes, false)
    }

    fn amend(&self, record: &Arc<Record>, event: Event) -> Answer<Option<Seq>> {
        self.0.queue.ask(|reply| Amend::job(record.clone(), event, Some(reply)))
    }

    fn log(&self, row: Row) {
        self.0.queue.log(row);
    }

    fn rows(&self, query: &Query) -> Answer<Vec<Row>> {
        let (pool, queue, query) = (self.0.searches.clone(), self.0.queue.clone(), query.clone());
        let caught_up = queue.ask(Job::Barrier);
        self.0.worker.run(async move {
            caught_up.await?;
            rows::expire(&pool, &queue).await?;
            Ok::<_, StoreError>(rows::find(&pool, &query).await?)
        })
    }

    fn prune(&self, before: Timestamp) -> Answer<u64> {
        let (pool, caught_up) = (self.0.searches.clone(), self.0.queue.ask(Job::Barrier));
        self.0.worker.run(async move {
            caught_up.await?;
            plans::prune(&pool, before).await?;
            Ok::<_, StoreError>(rows::prune(&pool, before).await?)
        })
    }

    fn flush(&self) -> Answer<()> {
        self.0.queue.flush()
    }

    fn add_plan(&self, plan: Plan, sealed: String) -> Answer<Plan> {
        self.look_up(|pool| async move { plans::add(&pool, plan, &sealed).await })
    }

    fn replace_plan(&self, plan: Plan) -> Answer<bool> {
        self.look_up(|pool| async move { plans::replace(&pool, &plan).await })
    }

    fn sealed(&self, plan: Id) -> Answer<Option<String>> {
        self.look_up(|pool| async move { plans::sealed(&pool, plan).await })
    }

    fn plans(&self, query: &PlanQuery) -> Answer<Vec<Plan>> {
        let query = query.clone();
        self.look_up(|pool| async move { plans::find(&pool, &query).await })
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres").field(&self.0.identity.id).finish()
    }
}
