//! Queries over a million calls to 5,000 accounts in 60 days.

use std::sync::Arc;
use std::time::{Duration, Instant};

use readfirst::audit::{Query, Status, Timestamp};
use readfirst::store::Store;
use readfirst::{Id, Resource};
use readfirst_sqlite::Sqlite;

use crate::calls::{gate, gated};
use crate::{Result, median};

const ROWS: u32 = 1_000_000;
const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);

/// Copies the rows of one real read and one real write.
async fn fill(store: Sqlite, now: Timestamp) -> Result {
    gated(&gate(store.clone())?, 1, 1, 1).await?;
    let (samples, mut trace) = (store.rows(&Query::new()).await?, Id::mint());
    for n in 0..ROWS {
        let (mut row, account) = (samples[n as usize % 2].clone(), n / 2 * 1009 % 5000);
        let record = Arc::make_mut(&mut row.record);
        (record.id, record.started) = (Id::mint(), now - 2 * MONTH / ROWS * (ROWS - n));
        record.arguments = format!(r#"{{"id":{account},"cents":{n}}}"#);
        record.targets[0].resource = Resource::new("account", account);
        let origin = Arc::make_mut(&mut record.origin);
        trace = if n % 20 == 0 { Id::mint() } else { trace };
        (origin.trace, origin.actor) = (trace, format!("user{}", n / 20 % 200).into());
        store.log(row);
        if n % 2048 == 0 {
            store.rows(&Query::new().limit(1)).await?;
        }
    }
    Ok(())
}

pub async fn run() -> Result {
    let (folder, now) = (tempfile::tempdir()?, Timestamp::now());
    let path = folder.path().join("audit.db");
    fill(Sqlite::open(&path)?, now).await?;
    println!("{ROWS} rows take {} MB", path.metadata()?.len() / 1_000_000);

    let store = Sqlite::open(&path)?;
    let queries = [
        ("an account's writes in 30 days", Query::new().resource("account:4471").writes().since(now - MONTH)),
        ("an actor's latest page", Query::new().actor("user7")),
        ("unknown writes", Query::new().all_tenants().status(Status::Unknown)),
        ("an account by its argument", Query::new().argument("id", 4471).writes().since(now - MONTH)),
        ("an argument of one old call", Query::new().argument("cents", 17)),
    ];
    for (what, query) in queries {
        let (mut times, mut found) = (Vec::new(), 0);
        for _ in 0..3 {
            let began = Instant::now();
            found = store.rows(&query).await?.len();
            times.push(began.elapsed());
        }
        println!("  {what:<32}{found:>4} rows, first {:.1?}, median {:.1?}", times[0], median(times.clone()));
    }
    let began = Instant::now();
    let pruned = store.prune(now - MONTH * 19 / 10).await?;
    println!("  pruning the oldest {pruned} rows takes {:.1?}", began.elapsed());
    Ok(())
}
