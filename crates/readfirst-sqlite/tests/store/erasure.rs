//! What is sealed with a plan leaves the files when the plan ends.

use std::collections::BTreeSet;

use readfirst::plan::{Plan, PlanStatus};
use readfirst::store::Store;
use readfirst_sqlite::Sqlite;
use tempfile::TempDir;

use crate::sample::{eventually, files, place, plan, sql};

async fn seal(store: &Sqlite, secret: usize) -> Plan {
    let sealed = format!("SECRET{secret:04}").repeat(2 + secret * secret % 97);
    store.add_plan(plan(), sealed).await.unwrap()
}

async fn reject(store: &Sqlite, mut plan: Plan) {
    (plan.status, plan.revision) = (PlanStatus::Rejected, 1);
    assert!(store.replace_plan(plan).await.unwrap());
}

fn secrets_on_disk(folder: &TempDir) -> BTreeSet<usize> {
    let bytes: Vec<_> = files(folder).iter().flat_map(|file| std::fs::read(file).unwrap()).collect();
    let text = String::from_utf8_lossy(&bytes);
    text.split("SECRET").skip(1).filter_map(|rest| rest.get(..4)?.parse().ok()).collect()
}

#[tokio::test]
async fn no_copy_is_left_however_the_table_was_rearranged() {
    let (folder, path) = place();
    let store = Sqlite::open(path).unwrap();
    let mut plans = Vec::new();
    for secret in 0..1500 {
        plans.push(seal(&store, secret).await);
    }
    let mut open: BTreeSet<_> = (0..1500).collect();
    for secret in (0..1200).map(|n| n * 637 % 1500) {
        reject(&store, plans[secret].clone()).await;
        open.remove(&secret);
    }
    store.flush().await.unwrap();
    assert_eq!(secrets_on_disk(&folder), open);
}

#[tokio::test]
async fn it_is_erased_unasked_once_readers_let_go() {
    let (folder, path) = place();
    let store = Sqlite::open(&path).unwrap();
    let plan = seal(&store, 7).await;
    let reader = sql(&path);
    reader.execute_batch("BEGIN; SELECT count(*) FROM plans").unwrap();
    reject(&store, plan).await;
    store.flush().await.unwrap();
    assert_eq!(secrets_on_disk(&folder), [7].into(), "the reader can still see it");

    drop(reader);
    eventually(async || secrets_on_disk(&folder).is_empty()).await;
}
