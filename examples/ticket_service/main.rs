//! A ticket service in which a model plans a fix, and a second person approves and applies it.
//!
//! `cargo run --example ticket_service` starts it on loopback and prints what to try. It needs `git`.
//!
//! | variable | meaning |
//! |---|---|
//! | `PORT` | The port. Any free one by default. |
//! | `OPENAI_BASE_URL`, `OPENAI_MODEL`, `OPENAI_API_KEY` | An OpenAI-compatible endpoint to plan with. Without them a script plays the model. |

mod service;

use std::env;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::service::model::{Model, OpenAi, Scripted};
use crate::service::{Service, routes};

#[tokio::main]
async fn main() -> Result<()> {
    let model: Arc<dyn Model> = match env::var("OPENAI_BASE_URL") {
        Ok(url) => {
            let name = env::var("OPENAI_MODEL").context("set OPENAI_MODEL beside OPENAI_BASE_URL")?;
            Arc::new(OpenAi::new(&url, &name, env::var("OPENAI_API_KEY").ok()))
        }
        Err(_) => Arc::new(Scripted::proposing(Scripted::fix())),
    };
    let port = env::var("PORT").map_or(Ok(0), |port| port.parse()).context("PORT is not a port number")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.context("cannot listen")?;
    let folder = tempfile::tempdir()?;
    let service = Service::open(folder.path(), model).await?;

    let (url, folder_name) = (format!("http://{}", listener.local_addr()?), folder.path().display());
    let [alice, bob] = ["alice", "bob"].map(|name| service.users.token(name).unwrap_or_default());
    println!(
        "Listening on {url}. Its files are in {folder_name} until you press Ctrl-C.

Alice asks for a fix to ticket 1, and gets a plan:
  curl -X POST -H 'Authorization: Bearer {alice}' {url}/tickets/1/fix

Bob reviews it at {url}/review, signing in with {bob}
or does the same from here, with the plan's id in $PLAN:
  curl -X POST -H 'Authorization: Bearer {bob}' {url}/plans/$PLAN/approve
  curl -X POST -H 'Authorization: Bearer {bob}' {url}/plans/$PLAN/apply

Then see the branch:
  git -C {folder_name}/repository.git log --all --patch"
    );

    let gate = service.gate.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(600)).await;
            if let Err(error) = gate.expire_plans().await {
                eprintln!("overdue plans were not expired: {error}");
            }
        }
    });
    let interrupted = async { tokio::signal::ctrl_c().await.unwrap_or_default() };
    axum::serve(listener, routes(service.clone())).with_graceful_shutdown(interrupted).await?;
    Ok(service.gate.shutdown().await?)
}
