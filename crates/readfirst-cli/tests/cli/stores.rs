//! The commands that work on a store, beside a gate that has it open.

use std::fs;

use readfirst::store::Store;
use readfirst::{GateError, Mode, Reply};
use readfirst_postgres::Postgres;
use readfirst_sqlite::Sqlite;
use serde_json::json;

use crate::support::{HOSTILE, Ran, call, clerk, command, readfirst, run, shop};

fn plan_of(reply: &Reply) -> readfirst::Id {
    let Some(GateError::ApprovalRequired { plan, .. }) = reply.refusal() else { panic!("{reply:?}") };
    *plan
}

async fn every_command(store: impl Store + Clone, location: &str) {
    let folder = tempfile::tempdir().unwrap();
    let cli =
        |words: &str| run(command(folder.path()).env("READFIRST_STORE", location).args(words.split(' ')));
    cli("audit").says(0, "No call matches");
    cli("unsettled").says(0, "No write is unsettled");
    cli("plans list").says(0, "No plan matches");
    audit_stats_and_export(store.clone(), &cli, folder.path()).await;
    settling(store.clone(), &cli).await;
    plans(store, &cli).await;
}

async fn audit_stats_and_export(store: impl Store, cli: &impl Fn(&str) -> Ran, folder: &std::path::Path) {
    let gate = shop(store).tool_mode("cancel_order", Mode::Warn).build().unwrap();
    let (alice, bob) = (gate.trace(clerk("alice")), gate.trace(clerk("bob")));
    let read = call(&alice, "get_order", "1").await.call_id();
    let write = call(&alice, "cancel_order", "1").await.call_id();
    for (tool, id) in [("cancel_order", HOSTILE), ("charge", "2"), (HOSTILE, "2")] {
        let _ = call(&bob, tool, id).await;
    }
    for id in 0..1200 {
        let _ = call(&bob, "get_order", &format!("many-{id}")).await;
    }
    gate.shutdown().await.unwrap();

    cli("audit --resource order:1 --writes")
        .says(0, &format!("{write} alice (acme) cancel_order order:1 succeeded"));
    cli(&format!("audit {write}")).says(0, &format!("changes order:1 shown by {read}"));
    cli("audit --status refused").says(0, "charge order:2 refused: not_read");
    cli("audit").says(0, "raise --limit");
    let count = |filters: &str| cli(&format!("audit --json -n 5000 {filters}")).json(0).len();
    let filters = ["--since 1d", "--until 1h", "--until 2020-01-01", "--argument id=1", "--tenant other"];
    assert_eq!(filters.map(count), [1205, 0, 0, 2, 0]);
    let hostile = cli("audit --json --actor bob --tool cancel_order").json(0);
    assert_eq!(hostile[0]["record"]["targets"][0]["resource"], format!("order:{HOSTILE}"));
    cli("audit --since yesterday").says(2, "write 2026-03-01");
    cli(&format!("audit {}", "0".repeat(32))).says(2, "there is no call");

    cli("stats")
        .says(
            0,
            "cancel_order succeeded despite not_read 1 charge refused: not_read 1 get_order succeeded 1201",
        )
        .says(0, "Calls refused: 2 of 1205");
    let refused =
        json!({"tool": "charge", "status": "refused", "code": "not_read", "warning": null, "calls": 1});
    assert_eq!(cli("stats --json --tool charge").json(0), [refused]);

    fs::write(folder.join("alice"), cli("export --actor alice --writes").says(0, "").out).unwrap();
    fs::write(folder.join("all"), cli("export").says(0, "").out).unwrap();
    cli("verify alice").says(0, "traces: 1, writes that ran: 1");
    cli("verify all").says(1, "FAILED, faults: 1; traces: 2");
}

async fn settling(store: impl Store, cli: &impl Fn(&str) -> Ran) {
    let trace = shop(store).build().unwrap().trace(clerk("alice"));
    let mut unknown = Vec::new();
    for id in ["3", "4"] {
        let _ = call(&trace, "get_order", id).await;
        unknown.push(call(&trace, "charge", id).await.call_id());
    }
    let (third, fourth) = (unknown[0], unknown[1]);
    assert_eq!(call(&trace, "cancel_order", "3").await.refusal().unwrap().code(), "outcome_unknown");
    cli("unsettled").says(1, &format!("{third} alice (acme) charge order:3 unknown charging 3 timed out"));

    cli(&format!("settle {third} --by bob")).says(2, "--happened|--did-not-happen");
    cli(&format!("settle {third} --by bob --happened --tenant other")).says(2, "there is no call");
    cli(&format!("settle {third} --by bob --did-not-happen --grace 3600")).says(2, "could still land");
    cli(&format!("settle {third} --by bob --did-not-happen --grace 0")).says(0, "by bob: it did not happen");
    cli(&format!("settle {third} --by bob --happened")).says(2, "this one is failed");
    assert_eq!(call(&trace, "cancel_order", "3").await.text(), "order 3 is cancelled");

    assert_eq!(cli("unsettled --json").json(1).len(), 1);
    let settled =
        cli(&format!(r#"settle {fourth} --by bob --happened --result {{"receipt":7}} --json"#)).json(0);
    assert_eq!(settled[0]["status"], "succeeded");
    assert!(call(&trace, "charge", "4").await.text().contains(r#"{"receipt":7}"#));
    assert_eq!(cli("unsettled --json").json(0).len(), 0);
}

async fn plans(store: impl Store, cli: &impl Fn(&str) -> Ran) {
    let gate = shop(store).build().unwrap();
    let (trace, hostile) = (gate.trace(clerk("alice")), HOSTILE.repeat(2));
    let mut held = Vec::new();
    for id in ["5", &hostile] {
        let _ = call(&trace, "get_order", id).await;
        held.push(plan_of(&call(&trace, "refund", id).await));
    }
    let (good, stale) = (held[0], held[1]);
    assert!(!call(&trace, "cancel_order", &hostile).await.is_error());
    cli("plans list").says(0, &format!("{good} proposed alice (acme) 1 Confirm refund"));
    cli(&format!("plans show {good}")).says(0, r#"step 1 refund({"id":"5"}) resources order:5"#);
    cli(&format!("plans show {stale}")).says(0, "STALE order:x");
    cli(&format!("plans show {good} --tenant other")).says(2, "there is no plan");

    cli(&format!("plans approve {good} --by alice --grant finance")).says(2, "other than its proposer");
    cli(&format!("plans approve {good} --by bob")).says(2, "add --grant finance");
    cli(&format!("plans approve {good} --by bob --grant finance")).says(0, "approved");
    assert_eq!(gate.apply(&clerk("carol"), good).await.unwrap().plan.approver(), Some("bob"));
    cli(&format!("plans show {good}")).says(0, "order 5 is refunded");
    cli(&format!("audit --plan {good}")).says(0, "carol (acme) refund order:5 succeeded");

    cli(&format!("plans reject {stale} --by bob --reason stale")).says(0, "rejected");
    assert_eq!(cli(&format!("plans show {stale} --json")).json(0)[0]["plan"]["moves"][0]["note"], "stale");
    cli(&format!("plans approve {stale} --by bob --grant finance")).says(2, "is rejected");
    let count = |filter: &str| cli(&format!("plans list --json {filter}")).json(0).len();
    assert_eq!(["--status rejected", "--proposer alice", "--proposer bob"].map(count), [1, 2, 0]);
}

#[tokio::test]
async fn every_command_works_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.db");
    every_command(Sqlite::open(&path).unwrap(), path.to_str().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it with .ci/with-postgres"]
async fn every_command_works_on_postgres() {
    let server = std::env::var("READFIRST_POSTGRES_URL").unwrap();
    let (admin, connection) = tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let database = format!("cli_{}", readfirst::Id::mint());
    admin.batch_execute(&format!("CREATE DATABASE {database}")).await.unwrap();
    let url = format!("{}/{database}", server.rsplit_once('/').unwrap().0);
    for _ in 0..2 {
        readfirst(&std::env::temp_dir(), &format!("audit --store {url}")).says(2, "no readfirst store");
    }
    every_command(Postgres::connect(&url).await.unwrap(), &url).await;

    let gate = shop(Postgres::options().schema("other").connect(&url).await.unwrap()).build().unwrap();
    let _ = call(&gate.trace(clerk("dan")), "get_order", "1").await;
    gate.shutdown().await.unwrap();
    let rows =
        readfirst(&std::env::temp_dir(), &format!("audit --json --schema other --store {url}")).json(0);
    assert_eq!((rows.len(), &rows[0]["record"]["origin"]["actor"]), (1, &json!("dan")));
}

#[test]
fn a_mistyped_store_is_an_error_and_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for words in ["audit", "stats", "export", "unsettled", "plans list"] {
        readfirst(folder.path(), &format!("{words} --store audti.db")).says(2, "there is no store there");
    }
    for store in ["postgress://me:hunter2@/shop", "postgres:/me:hunter2@/shop", "password=hunter2"] {
        let other = readfirst(folder.path(), &format!("audit --store {store}"));
        assert!(!other.says(2, "starts with postgres://").err.contains("hunter2"));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
