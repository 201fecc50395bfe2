//! Files that earlier releases wrote. A dump is never regenerated: a new version gets a new one.

use std::io;
use std::path::{Path, PathBuf};

use readfirst::audit::{Query, Status};
use readfirst::plan::{PlanQuery, PlanStatus};
use readfirst::store::Store;
use readfirst::{Gate, Reply, Scope, ToolCall, Trace, tool, tools};
use readfirst_sqlite::Sqlite;
use serde_json::json;
use tempfile::TempDir;

use crate::sample::{all_rows, begin, place, sql};

/// Fetch an account.
#[tool(kind = "read", resource = "account:{id}")]
async fn get_account(id: u32) -> io::Result<u32> {
    Ok(id)
}

/// Credit an account.
#[tool(kind = "write", resource = "account:{id}", requires = "credit", confirm = |cents| *cents > 5000)]
async fn credit(id: u32, cents: u32) -> io::Result<u32> {
    Err(io::Error::other(format!("{cents} must not be credited to {id} again")))
}

fn version_1() -> (TempDir, PathBuf) {
    let (folder, path) = place();
    sql(&path).execute_batch(include_str!("v1.dump.sql")).unwrap();
    (folder, path)
}

fn trace(store: Sqlite) -> Trace {
    let gate = Gate::builder(store).tools(tools![get_account, credit]).sandbox().build().unwrap();
    gate.trace(Scope::new("alice").grant("credit"))
}

async fn read_and_credit(trace: &Trace, id: u32, cents: u32) -> Reply {
    trace.dispatch([ToolCall::from_value("get_account", &json!({"id": id}))]).await;
    let credit = ToolCall::from_value("credit", &json!({"id": id, "cents": cents}));
    trace.dispatch([credit.with_key(format!("key-{id}"))]).await.remove(0)
}

#[tokio::test]
async fn version_1_keeps_its_rows_and_plans() {
    let (_folder, path) = version_1();
    let store = Sqlite::open_existing(path).unwrap();
    let writes = store.rows(&Query::new().writes().actor("alice")).await.unwrap();
    let writes: Vec<_> = writes.iter().map(|row| (row.targets[0].resource.id(), row.status)).collect();
    let [lost, held, done, refused] = [Status::Unknown, Status::Held, Status::Succeeded, Status::Refused];
    assert_eq!(writes[1..], [("4", held), ("2", lost), ("4471", done), ("4471", refused)]);
    assert_eq!(all_rows(&store).await.len(), 9);
    assert_eq!(store.rows(&Query::new().argument("cents", 100)).await.unwrap().len(), 4);
    assert!(store.written("", &["account:4471".into()]).await.unwrap()[0].0 > 0);

    let plan = store
        .plans(&PlanQuery::new().proposer("alice").status(PlanStatus::Proposed))
        .await
        .unwrap()
        .remove(0);
    assert_eq!(plan.steps[0].arguments, json!({"id": 4, "cents": 9000}));
    assert!(store.sealed(plan.id).await.unwrap().unwrap().contains("9000"));
}

#[tokio::test]
async fn version_1_keeps_its_holds_and_keys() {
    let (_folder, path) = version_1();
    // Whatever this host's clock says, the lease of the write that was running is over.
    sql(&path).execute_batch("UPDATE records SET lease = 0").unwrap();
    let trace = trace(Sqlite::open_existing(path).unwrap());
    assert_eq!(read_and_credit(&trace, 4471, 100).await.text(), "100");
    for (id, code) in [(4471, "idempotency_conflict"), (2, "outcome_unknown"), (3, "outcome_unknown")] {
        let cents = if id == 4471 { 200 } else { 100 };
        assert_eq!(read_and_credit(&trace, id, cents).await.refusal().unwrap().code(), code);
    }
}

#[test]
fn a_migrated_schema_is_the_same_as_a_new_one() {
    let schema = |path: &Path| -> String {
        drop(Sqlite::open(path).unwrap());
        let all = "SELECT group_concat(sql, ';') FROM (SELECT sql FROM sqlite_master ORDER BY name)";
        sql(path).query_row(all, [], |row| row.get::<_, String>(0)).unwrap().replace('\r', "")
    };
    let ((_old_folder, old), (_new_folder, new)) = (version_1(), place());
    assert_eq!(schema(&old), schema(&new));
}

#[tokio::test]
async fn sql_sees_calls_whether_or_not_they_are_indexed_yet() {
    let (_folder, path) = version_1();
    let store = Sqlite::open(&path).unwrap();
    begin(&store, "account:4471").await;
    let history = "SELECT group_concat(concat_ws(' ', tool, status, code, arguments ->> 'cents'), ', ' ORDER BY n)
                   FROM call_resources JOIN calls USING (n) WHERE resource = 'account:4471' AND kind <> 'read'";
    for _ in 0..2 {
        let found: String = sql(&path).query_row(history, [], |row| row.get(0)).unwrap();
        assert_eq!(found, "credit refused not_read 100, credit succeeded 100, edit attempting");
        all_rows(&store).await;
    }
}
