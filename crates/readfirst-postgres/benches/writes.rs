//! A gated write on PostgreSQL beside a plain audit (insert, commit, update, commit), and the
//! account query among a million rows.
//!
//! `.ci/with-postgres cargo bench -p readfirst-postgres --bench writes [-- writes | queries]`

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use readfirst::audit::{Query, Row, Timestamp};
use readfirst::store::Store;
use readfirst::{Gate, Id, Resource, Scope, tool, tools};
use readfirst_postgres::Postgres;
use tokio::task::JoinSet;
use tokio_postgres::{Client, NoTls};

const ROUND: Duration = Duration::from_secs(2);
const ROUNDS: usize = 5;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Fetch an account's balance.
#[tool(kind = "read", resource = "account:{id}")]
async fn balance(id: usize) -> Result<usize> {
    Ok(id)
}

/// Credit an account.
#[tool(kind = "write", resource = "account:{id}", requires = "credit")]
async fn credit(id: usize, cents: usize) -> Result<usize> {
    Ok(id + cents)
}

async fn client(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn gate(store: Postgres) -> Result<Gate> {
    Ok(Gate::builder(store).tools(tools![balance, credit]).sandbox().build()?)
}

async fn total(callers: JoinSet<Result<usize>>) -> Result<usize> {
    callers.join_all().await.into_iter().sum()
}

/// Each caller has a connection of its own, so the server groups their commits.
async fn plain(url: &str, callers: usize) -> Result<usize> {
    let mut clients = Vec::new();
    for _ in 0..callers {
        clients.push(client(url).await?);
    }
    let (start, mut running) = (Instant::now(), JoinSet::new());
    for (id, client) in clients.into_iter().enumerate() {
        running.spawn(async move {
            let insert = "insert into plain (actor, tool, arguments, status)
                values ('alice', 'credit', $1::text::jsonb, 'attempting') returning id";
            let insert = client.prepare(insert).await?;
            let update =
                client.prepare("update plain set status = 'succeeded', result = '1' where id = $1").await?;
            let mut calls = 0;
            while start.elapsed() < ROUND {
                let row: i64 =
                    client.query_one(&insert, &[&format!(r#"{{"id":{id},"cents":1}}"#)]).await?.get(0);
                client.execute(&update, &[&row]).await?;
                calls += 1;
            }
            Ok(calls)
        });
    }
    total(running).await
}

async fn gated(url: &str, callers: usize, writing: bool) -> Result<usize> {
    let gate = gate(Postgres::connect(url).await?)?;
    let (start, mut running) = (Instant::now(), JoinSet::new());
    for id in 0..callers {
        running.spawn(gate.trace(Scope::new("alice").grant("credit")).run(async move {
            balance(id).await?;
            let mut calls = 0;
            while start.elapsed() < ROUND {
                if writing {
                    credit(id, 1).await?
                } else {
                    balance(id).await?
                };
                calls += 1;
            }
            Ok(calls)
        }));
    }
    total(running).await
}

/// The server's count of syncs of its log, background ones included.
async fn syncs(server: &Client) -> Result<i64> {
    // A connection reports its counts as it closes.
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(server.query_one("select wal_sync from pg_stat_wal", &[]).await?.get(0))
}

async fn syncs_a_call(server: &Client, round: impl Future<Output = Result<usize>>) -> Result<f64> {
    let before = syncs(server).await?;
    let calls = round.await?;
    Ok((syncs(server).await? - before) as f64 / calls as f64)
}

fn median<T: Ord + Copy>(mut values: Vec<T>) -> T {
    values.sort();
    values[values.len() / 2]
}

async fn writes(url: &str, server: &Client) -> Result<()> {
    let mut one_plain_caller = None;
    for callers in [1, 64] {
        let (mut plains, mut gateds) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            plains.push(plain(url, callers).await?);
            gateds.push(gated(url, callers, true).await?);
        }
        let [plain, gated] = [plains, gateds].map(|calls| median(calls) as f64 / ROUND.as_secs_f64());
        println!(
            "{callers:2} callers: plain {plain:.0}/s, gated {gated:.0}/s: {:.2}x, and {:.1}x one plain caller",
            gated / plain,
            gated / *one_plain_caller.get_or_insert(plain)
        );
    }
    println!("syncs a plain write:         {:.3}", syncs_a_call(server, plain(url, 1)).await?);
    println!("syncs a gated write:         {:.3}", syncs_a_call(server, gated(url, 1, true)).await?);
    println!("syncs a gated write, of 64:  {:.3}", syncs_a_call(server, gated(url, 64, true)).await?);
    println!("syncs a gated read:          {:.3}", syncs_a_call(server, gated(url, 1, false)).await?);
    Ok(())
}

/// A million rows over 90 days, on 5,000 accounts.
async fn fill(store: &Postgres, sample: &Row) -> Result<()> {
    let first = Timestamp::now() - 90 * DAY;
    for n in 0..1_000_000 {
        let mut row = sample.clone();
        let (record, account) = (Arc::make_mut(&mut row.record), n * 7 % 5000);
        record.id = Id::mint();
        record.started = first + 90 * DAY / 1_000_000 * n;
        record.arguments = format!(r#"{{"id":{account},"cents":1}}"#);
        record.targets[0].resource = Resource::new("account", account);
        store.log(row);
        if n % 20_000 == 19_999 {
            store.flush().await?;
        }
    }
    Ok(())
}

async fn queries(url: &str, server: &Client) -> Result<()> {
    let gate = gate(Postgres::connect(url).await?)?;
    let call = async { credit(balance(0).await?, 1).await };
    gate.trace(Scope::new("alice").grant("credit")).run(call).await?;
    let samples = gate.audit(Query::new().writes().limit(1)).await?;
    let store = Postgres::options().schema("million").connect(url).await?;
    fill(&store, samples.first().context("no write was recorded")?).await?;
    server.batch_execute("analyze").await?;
    let month = Query::new().writes().since(Timestamp::now() - 30 * DAY);
    for (name, query) in
        [("resource", month.clone().resource("account:4471")), ("argument", month.argument("id", 4471))]
    {
        let (mut times, mut found) = (Vec::new(), 0);
        for _ in 0..ROUNDS {
            let start = Instant::now();
            found = store.rows(&query).await?.len();
            times.push(start.elapsed());
        }
        ensure!((66..=67).contains(&found), "the query by {name} found {found} rows");
        println!("30 days of account 4471 among a million rows, by {name}: {:.1?}", median(times));
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("READFIRST_POSTGRES_URL").context("run this under .ci/with-postgres")?;
    let server = client(&url).await?;
    let table = "create table plain (id bigserial primary key, at timestamptz default now(),
        actor text, tool text, arguments jsonb, status text, result text)";
    server.batch_execute(table).await?;
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let wanted = |part: &str| arguments == ["--bench"] || arguments.iter().any(|argument| argument == part);
    if wanted("writes") {
        writes(&url, &server).await?;
    }
    if wanted("queries") {
        queries(&url, &server).await?;
    }
    Ok(())
}
