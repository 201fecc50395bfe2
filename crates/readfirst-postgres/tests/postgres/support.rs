use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use readfirst::Id;
use readfirst::audit::{End, Query, Record, Row, Status, Timestamp};
use readfirst::store::{Event, Seq, Standing, Store};
use readfirst_postgres::{Options, Postgres};
use serde_json::{Value, from_value, json};
use tokio::runtime::Runtime;
use tokio_postgres::{NoTls, SimpleQueryMessage};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A schema of its own on a server.
pub struct Database {
    pub url: String,
    pub schema: String,
}

impl Database {
    pub fn new() -> Self {
        Self::on(&std::env::var("READFIRST_POSTGRES_URL").expect("run this under .ci/with-postgres"))
    }

    pub fn on(url: &str) -> Self {
        Self { url: url.into(), schema: format!("test_{}", Id::mint()) }
    }

    pub fn options(&self) -> Options {
        Postgres::options().schema(&self.schema)
    }

    pub fn open(&self) -> Postgres {
        wait(self.options().connect(&self.url)).unwrap()
    }

    /// Runs statements written for the default schema, and returns their rows as `a|b`.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        let (client, connection) = wait(tokio_postgres::connect(&self.url, NoTls)).unwrap();
        RUNTIME.spawn(connection);
        let sql = sql.replace("readfirst.", &format!("{}.", self.schema));
        let line = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|n| row.get(n).unwrap_or("")).collect::<Vec<_>>().join("|"))
            }
            _ => None,
        };
        wait(client.simple_query(&sql)).unwrap().into_iter().filter_map(line).collect()
    }
}

/// A write to `resource`, resting on a read dated `seen` if there was one.
pub fn write(resource: &str, seen: Option<Seq>) -> Arc<Record> {
    call(resource, seen, &json!({}))
}

pub fn call(resource: &str, seen: Option<Seq>, arguments: &Value) -> Arc<Record> {
    let (id, ground) = (Id::mint(), seen.map(|at| json!({"source": "tool", "calls": [], "at": at})));
    from_value(json!({
        "id": id, "key": id, "origin": {"trace": id, "actor": "alice", "tenant": ""},
        "tool": "edit", "kind": "write", "turn": 1, "arguments": arguments.to_string(), "started": Timestamp::now(),
        "targets": [{"resource": resource, "changes": true, "needs": "full", "ground": ground}],
    }))
    .unwrap()
}

pub fn succeeded() -> Event {
    Event::Ended(End::new(Status::Succeeded, Timestamp::now(), "7".into()))
}

pub fn refused(record: &Arc<Record>) -> Row {
    from_value(json!({"record": record, "status": "refused"})).unwrap()
}

#[track_caller]
pub fn begin(store: &Postgres, record: Arc<Record>) -> Arc<Record> {
    let standing = wait(store.begin(&record, &[])).unwrap();
    assert!(matches!(standing, Standing::Clear { .. }), "{standing:?}");
    record
}

#[track_caller]
pub fn run(store: &Postgres, record: Arc<Record>) -> Seq {
    wait(store.amend(&begin(store, record), succeeded())).unwrap().unwrap()
}

pub fn rows(store: &Postgres) -> Vec<Row> {
    wait(store.rows(&Query::new().all_tenants().limit(usize::MAX))).unwrap()
}
