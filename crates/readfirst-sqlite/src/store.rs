use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use readfirst::audit::{Query, Record, Row, Timestamp};
use readfirst::plan::{Plan, PlanQuery};
use readfirst::store::{Answer, Event, Identity, Seq, Standing, Store, StoreError};
use readfirst::{Id, Resource};

use crate::error::{Error, OpenError, Result};
use crate::file::Database;
use crate::options::Options;
use crate::tables::calls::Encoded;
use crate::tables::{attempts, names, plans, prune, search, tx};
use crate::threads::Pending;
use crate::threads::queue::Queue;
use crate::threads::reader::Reader;
use crate::threads::writer::Writer;

/// A store in one SQLite file, which any number of processes on one host may share.
///
/// A write waits for one disk sync, which it shares with every write that begins with it. A read
/// waits for none. The file is readable by its owner only.
///
/// Clones share one store and its three threads. Dropping the last clone waits until everything
/// that it was given is on disk.
#[derive(Clone)]
pub struct Sqlite(Arc<Inner>);

// The readers stop first, because a search may still have work for the writer.
struct Inner {
    identity: Identity,
    /// Answers what calls wait on, so that no long search holds them up.
    lookups: Reader,
    searches: Reader,
    threads: Threads,
}

struct Threads {
    queue: Arc<Queue>,
    writer: Option<JoinHandle<()>>,
    readers: Vec<JoinHandle<()>>,
}

impl Sqlite {
    /// Opens the store at `path`, creating it or bringing its schema up to date if need be.
    ///
    /// # Errors
    /// If the file cannot be written, is not a readfirst store, or is from a later release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path, Options::new())
    }

    /// As [`open`](Self::open), but it never creates a store, so a mistyped path is an error.
    ///
    /// # Errors
    /// As `open`, and [`Problem::Missing`](crate::Problem::Missing) if there is no store there.
    pub fn open_existing(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path, Options::new().create(false))
    }

    /// As [`open`](Self::open), with `options`.
    ///
    /// # Errors
    /// As `open`.
    pub fn open_with(path: impl AsRef<Path>, options: Options) -> Result<Self, OpenError> {
        let path = path.as_ref();
        Self::start(path, options).map_err(|error| error.opening(path.into()))
    }

    fn start(path: &Path, options: Options) -> Result<Self> {
        let (database, db, identity) = Database::open(path, options)?;
        let (queue, writer) = Writer::spawn(&database, db)?;
        let mut threads = Threads { queue, writer: Some(writer), readers: Vec::new() };
        let (lookups, first) = Reader::spawn("readfirst-look", database.connect()?)?;
        let (searches, second) = Reader::spawn("readfirst-find", database.connect()?)?;
        threads.readers = vec![first, second];
        Ok(Self(Arc::new(Inner { identity, lookups, searches, threads })))
    }

    fn queue(&self) -> &Arc<Queue> {
        &self.0.threads.queue
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let (queue, readers, writer) =
            (self.queue.clone(), std::mem::take(&mut self.readers), self.writer.take());
        // A waker that owns the last clone may be dropped on one of the threads to be waited for.
        let inside = readers.iter().chain(&writer).any(|own| own.thread().id() == thread::current().id());
        let stop = move || {
            readers.into_iter().for_each(|reader| drop(reader.join()));
            queue.close();
            drop(writer.map(JoinHandle::join));
        };
        if inside { drop(thread::Builder::new().spawn(stop)) } else { stop() }
    }
}

/// The answer to work that had to be encoded before it could be queued.
fn answer<T: Send + 'static>(queued: Result<Pending<T>, impl Into<Error>>) -> Answer<T> {
    queued.map_or_else(|error| Answer::ready(Err(StoreError::new(error.into()))), Answer::from)
}

impl Store for Sqlite {
    fn identity(&self) -> Identity {
        self.0.identity
    }

    fn clock(&self) -> Answer<Seq> {
        // Every read asks the time first. Making it wait for the writer is what keeps reads from
        // logging rows faster than they can be written.
        let turn = self.queue().is_crowded().then(|| Answer::from(self.queue().ask(0, |_| Ok(()))));
        let clock = Answer::from(self.0.lookups.ask(tx::clock));
        let Some(turn) = turn else { return clock };
        Answer::later(async {
            let _ = turn.await;
            clock.await
        })
    }

    fn written(&self, tenant: &str, resources: &[Resource]) -> Answer<Vec<Seq>> {
        let (tenant, resources) = (tenant.to_owned(), resources.to_vec());
        self.0.lookups.ask(move |db| names::written(db, &tenant, &resources)).into()
    }

    fn begin(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing> {
        let passes = passes.to_vec();
        let queue =
            |row: Encoded| self.queue().ask(row.bytes(), move |tx| attempts::begin(tx, &row, &passes));
        answer(Encoded::new(&Row::attempting(record.clone())).map(queue))
    }

    fn probe(&self, record: &Arc<Record>, passes: &[Id]) -> Answer<Standing> {
        let (record, passes) = (record.clone(), passes.to_vec());
        self.queue().ask(record.arguments.len(), move |tx| attempts::probe(tx, &record, &passes)).into()
    }

    fn amend(&self, record: &Arc<Record>, event: Event) -> Answer<Option<Seq>> {
        let (id, record) = (record.id, record.clone());
        let end = if let Event::Ended(end) = &event { Some(end.text.len()) } else { None };
        let amended = self.queue().ask(end.unwrap_or(0), move |tx| attempts::amend(tx, &record, &event));
        if end.is_some() {
            self.queue().stop_renewing(id);
        }
        amended.into()
    }

    fn log(&self, row: Row) {
        match Encoded::new(&row) {
            Ok(row) => self.queue().log(row),
            Err(error) => self.queue().lose(1, &error),
        }
    }

    fn rows(&self, query: &Query) -> Answer<Vec<Row>> {
        let (queue, query) = (self.queue().clone(), query.clone());
        let search = move |db: &_| {
            // The backlog is counted once: calls that arrive meanwhile must not put the answer off.
            let (mut indexed, wanted) = queue.ask(0, search::catch_up).wait()?;
            while indexed < wanted {
                let (now, last) = queue.ask(0, search::catch_up).wait()?;
                indexed = if now < last { now } else { wanted };
            }
            search::rows(db, &query)
        };
        self.0.searches.ask(search).into()
    }

    fn prune(&self, before: Timestamp) -> Answer<u64> {
        let queue = self.queue().clone();
        let prune = move |_: &_| {
            while queue.ask(0, move |tx| prune::some_plans(tx, before)).wait()? > 0 {}
            let mut removed = 0;
            while let more @ 1.. = queue.ask(0, move |tx| prune::some_rows(tx, before)).wait()? {
                removed += more;
            }
            Ok(removed)
        };
        self.0.searches.ask(prune).into()
    }

    fn flush(&self) -> Answer<()> {
        self.queue().flush().into()
    }

    fn add_plan(&self, plan: Plan, sealed: String) -> Answer<Plan> {
        answer(serde_json::to_string(&plan).map(|json| {
            self.queue().ask(2 * json.len() + sealed.len(), move |tx| plans::add(tx, &plan, &json, &sealed))
        }))
    }

    fn replace_plan(&self, plan: Plan) -> Answer<bool> {
        let json = serde_json::to_string(&plan);
        answer(json.map(|json| self.queue().ask(2 * json.len(), move |tx| plans::replace(tx, &plan, &json))))
    }

    fn sealed(&self, plan: Id) -> Answer<Option<String>> {
        self.0.lookups.ask(move |db| plans::sealed(db, plan)).into()
    }

    fn plans(&self, query: &PlanQuery) -> Answer<Vec<Plan>> {
        let reader = if query.id.is_some() { &self.0.lookups } else { &self.0.searches };
        let query = query.clone();
        reader.ask(move |db| plans::find(db, &query)).into()
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.0.identity.id).finish()
    }
}
