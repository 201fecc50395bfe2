use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use readfirst::Id;
use readfirst::audit::{Query, Record, Row, Timestamp};
use readfirst::plan::Plan;
use readfirst::store::{Event, Standing, Store};
use readfirst_sqlite::Sqlite;
use serde_json::{from_value, json};
use tempfile::TempDir;

/// A path where there is nothing yet, in a folder that lasts as long as the first value.
pub fn place() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("audit.db");
    (folder, path)
}

/// The database and whatever SQLite keeps beside it.
pub fn files(folder: &TempDir) -> Vec<PathBuf> {
    folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

pub fn sql(path: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(path).unwrap()
}

pub fn write(resource: &str) -> Arc<Record> {
    let id = Id::mint();
    let record = json!({
        "id": id, "key": id, "tool": "edit", "kind": "write", "turn": 1, "arguments": "{}",
        "origin": {"trace": id, "actor": "alice", "tenant": ""},
        "targets": [{"resource": resource, "changes": true, "needs": "nothing"}],
        "started": Timestamp::now(),
    });
    from_value(record).unwrap()
}

pub fn success() -> Event {
    Event::Ended(from_value(json!({"status": "succeeded", "at": Timestamp::now(), "text": "null"})).unwrap())
}

/// A finished row whose arguments take about `bytes`.
pub fn logged(resource: &str, bytes: usize) -> Row {
    let mut record = write(resource);
    Arc::make_mut(&mut record).arguments = json!({"text": "x".repeat(bytes)}).to_string();
    let mut row = Row::attempting(record);
    row.apply(success());
    row
}

pub fn plan() -> Plan {
    let plan = json!({
        "id": Id::mint(), "tenant": "", "status": "proposed", "subject": "tidy up", "steps": [],
        "proposer": "alice", "trace": Id::mint(), "self_service": false, "approver_needs": [], "moves": [],
        "created": Timestamp::now(), "deadline": Timestamp::now(), "revision": 0,
    });
    from_value(plan).unwrap()
}

pub async fn begin(store: &Sqlite, resource: &str) -> Arc<Record> {
    let record = write(resource);
    assert!(matches!(store.begin(&record, &[]).await.unwrap(), Standing::Clear { .. }));
    record
}

pub async fn eventually(holds: impl AsyncFn() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub async fn all_rows(store: &Sqlite) -> Vec<Row> {
    store.rows(&Query::new().all_tenants().limit(usize::MAX)).await.unwrap()
}
