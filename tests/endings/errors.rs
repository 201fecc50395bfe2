//! Telling a lost answer from a rejection, with real clients and however the error is wrapped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;
use readfirst::audit::Status::{self, Failed, Unknown};
use readfirst::{GateError, Outcome, tool, tools};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio_postgres::NoTls;

use crate::bank::Next;
use crate::world::{Model, Place, World, gets, postgres_url, scope};

on_every_store![
    a_real_time_out_is_unknown_however_it_is_wrapped,
    an_external_error_is_unknown_unless_on_error_says_otherwise,
    on_error_overrules_the_wording,
];

#[derive(Debug, thiserror::Error)]
enum AppError {
    #[error(transparent)]
    Gate(#[from] GateError),
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Sql(#[from] tokio_postgres::Error),
}

enum Backend {
    Http { url: String, patience: Duration },
    Sql(&'static str),
}

impl Backend {
    async fn write(&self) -> Result<(), AppError> {
        match self {
            Self::Http { url, patience } => {
                let client = reqwest::Client::builder().no_proxy().timeout(*patience).build()?;
                client.post(url).send().await?.error_for_status()?.bytes().await?;
            }
            Self::Sql(statement) => {
                let (client, connection) = tokio_postgres::connect(&postgres_url(), NoTls).await?;
                tokio::spawn(connection);
                client.batch_execute(statement).await?;
            }
        }
        Ok(())
    }
}

/// Write, and add context to the error.
#[tool(kind = "write", needs = "nothing", requires = "bank")]
async fn by_anyhow(#[state] backend: &Backend) -> anyhow::Result<()> {
    backend.write().await.context("could not save")
}

/// Write, and return the application's own error.
#[tool(kind = "write", needs = "nothing", requires = "bank")]
async fn by_transparent(#[state] backend: &Backend) -> Result<(), AppError> {
    backend.write().await
}

/// Write, and keep only the error's top line.
#[tool(kind = "write", needs = "nothing", requires = "bank")]
async fn by_string(#[state] backend: &Backend) -> Result<(), String> {
    backend.write().await.map_err(|error| error.to_string())
}

/// Fail with this text, which the hook knows better than to trust.
#[tool(kind = "write", needs = "nothing", requires = "bank",
    on_error = |error| Some(if error.contains("timed out") { Outcome::Failed } else { Outcome::Unknown }))]
async fn contrary(text: String) -> Result<(), String> {
    Err(text)
}

/// How a write to `backend` ends with its error wrapped by anyhow, transparently, and as a string.
async fn endings(world: &World, backend: Backend) -> Vec<Status> {
    let world = world
        .restart_with(|gate| gate.tools(tools![by_anyhow, by_transparent, by_string]).state(backend))
        .await;
    let (model, mut statuses) = (Model(world.gate.trace(scope("alice"))), Vec::new());
    for tool in ["by_anyhow", "by_transparent", "by_string"] {
        let status = world.row(model.call(tool, json!({})).await.call_id()).await.status;
        if status == Unknown {
            gets!(model.call(tool, json!({})), "outcome_unknown");
        }
        statuses.push(status);
    }
    statuses
}

/// A server that reads each request and sends `answer`. Then it hangs up, or stalls if `stall`.
async fn http(answer: &'static str, stall: bool) -> (Backend, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/charges", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    tokio::spawn(async move {
        let mut stalled = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            counter.fetch_add(1, Ordering::SeqCst);
            if socket.read(&mut [0; 4096]).await.is_ok()
                && socket.write_all(answer.as_bytes()).await.is_ok()
                && stall
            {
                stalled.push(socket);
            }
        }
    });
    (Backend::Http { url, patience: Duration::from_millis(if stall { 200 } else { 60_000 }) }, requests)
}

async fn a_real_time_out_is_unknown_however_it_is_wrapped(world: World) {
    let (stalled, requests) = http("", true).await;
    assert_eq!(endings(&world, stalled).await, [Unknown; 3]);
    assert!(requests.load(Ordering::SeqCst) <= 3, "a retry reached the server");
}

#[tokio::test]
async fn an_answer_that_is_cut_off_is_unknown_and_a_rejection_is_not() {
    const HALF: &str = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    let world = World::new(Place::memory()).await;
    for (answer, stall, expected) in [
        ("", false, Unknown),
        (HALF, false, Unknown),
        (HALF, true, Unknown),
        ("HTTP/1.1 504 Gateway Timeout\r\ncontent-length: 0\r\n\r\n", false, Unknown),
        ("HTTP/1.1 422 Unprocessable Entity\r\ncontent-length: 0\r\n\r\n", false, Failed),
    ] {
        assert_eq!(endings(&world, http(answer, stall).await.0).await, [expected; 3], "{answer:?}");
    }
}

/// The top line of reqwest's error is the same for a request that never left and one that timed out.
#[tokio::test]
async fn a_refused_connection_is_a_failure_if_the_cause_is_kept() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/charges", closed.local_addr().unwrap());
    let backend = Backend::Http { url, patience: Duration::from_secs(60) };
    assert_eq!(endings(&World::new(Place::memory()).await, backend).await, [Failed, Failed, Unknown]);
}

/// The top line of the driver's error is "db error" for both.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_killed_postgres_connection_is_unknown_and_a_rejected_statement_is_not() {
    let world = World::new(Place::postgres()).await;
    let killed = Backend::Sql("select pg_terminate_backend(pg_backend_pid()), pg_sleep(60)");
    assert_eq!(endings(&world, killed).await, [Unknown; 3]);
    assert_eq!(endings(&world, Backend::Sql("select 1 / 0")).await, [Failed, Failed, Unknown]);
}

async fn an_external_error_is_unknown_unless_on_error_says_otherwise(world: World) {
    let model = world.model("alice").await;
    [Next::Fail("declined"), Next::Fail("error 500")].into_iter().for_each(|next| world.bank.will(next));
    gets!(model.pay("charge", 1, 500), "Error: declined");
    gets!(model.pay("charge", 1, 500), "outcome_unknown");
    assert_eq!(world.statuses("charge").await, [Failed, Unknown]);
}

async fn on_error_overrules_the_wording(world: World) {
    let world = world.restart_with(|gate| gate.tools(tools![contrary])).await;
    let model = world.model("alice").await;
    gets!(model.call("contrary", json!({"text": "lock timed out"})), "Error: lock timed out");
    gets!(model.call("contrary", json!({"text": "oops"})), "outcome_unknown");
    assert_eq!(world.statuses("contrary").await, [Failed, Unknown]);
}
