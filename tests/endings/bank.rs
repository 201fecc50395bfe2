//! A backend that can be told to misbehave, and one tool for each way of declaring a write to it.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use readfirst::{Call, Outcome, Tool, tool, tools};
use tokio::sync::Notify;

/// What the bank does with its next request.
#[derive(Clone, Copy)]
pub enum Next {
    CommitAndHang,
    Hang,
    CommitAndPanic,
    Fail(&'static str),
    /// Tells `entered`, and commits when told to `proceed`.
    Pause,
}

#[derive(Default)]
pub struct Bank {
    script: Mutex<VecDeque<Next>>,
    /// The key of every request, whatever became of it.
    requests: Mutex<Vec<String>>,
    entries: Mutex<Vec<(String, u64)>>,
    pub lookups_fail: AtomicBool,
    pub entered: Notify,
    pub proceed: Notify,
}

impl Bank {
    pub fn will(&self, next: Next) {
        self.script.lock().unwrap().push_back(next);
    }

    /// The amounts that were committed.
    pub fn effects(&self) -> Vec<u64> {
        self.entries.lock().unwrap().iter().map(|(_, cents)| *cents).collect()
    }

    pub fn keys(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub fn receipt(&self, key: &str) -> Result<Option<String>> {
        ensure!(!self.lookups_fail.load(Ordering::SeqCst), "lookups are down");
        let place = self.entries.lock().unwrap().iter().position(|(committed, _)| committed == key);
        Ok(place.map(|place| format!("receipt {}", place + 1)))
    }

    pub async fn enter(&self, cents: u64, honour_key: bool) -> Result<String> {
        let key = Call::current().context("no call")?.key();
        self.requests.lock().unwrap().push(key.clone());
        let next = self.script.lock().unwrap().pop_front();
        match next {
            Some(Next::Hang) => pending().await,
            Some(Next::Fail(error)) => bail!(error),
            Some(Next::Pause) => {
                self.entered.notify_one();
                self.proceed.notified().await;
            }
            _ => {}
        }
        let receipt = {
            let mut entries = self.entries.lock().unwrap();
            if !honour_key || entries.iter().all(|(committed, _)| *committed != key) {
                entries.push((key, cents));
            }
            format!("receipt {}", entries.len())
        };
        match next {
            Some(Next::CommitAndHang) => pending().await,
            Some(Next::CommitAndPanic) => panic!("the bank's client has a bug"),
            _ => Ok(receipt),
        }
    }
}

fn declined(error: &anyhow::Error) -> Option<Outcome> {
    (error.to_string() == "declined").then_some(Outcome::Failed)
}

/// Fetch an account.
#[tool(kind = "read", resource = "account:{id}")]
pub async fn get(id: u32) -> Result<u32> {
    Ok(id)
}

/// Fetch an account from a replica that never answers.
#[tool(kind = "read", resource = "account:{id}", timeout = "50ms")]
async fn get_slowly(id: u32) -> Result<u32> {
    pending::<()>().await;
    Ok(id)
}

/// Charge a card. The bank ignores keys, but can look one up.
#[tool(kind = "write", resource = "account:{id}", requires = "bank", external = true, timeout = "50ms",
    on_error = |error| declined(error), reconcile = async |bank, call| bank.receipt(&call.key()))]
pub async fn charge(#[state] bank: &Bank, id: u32, cents: u64, memo: Option<String>) -> Result<String> {
    let _ = (id, memo);
    bank.enter(cents, false).await
}

/// Wire money. Only a person can find out whether it arrived.
#[tool(kind = "write", resource = "account:{id}", requires = "bank", timeout = "50ms")]
pub async fn wire(#[state] bank: &Bank, id: u32, cents: u64) -> Result<String> {
    let _ = id;
    bank.enter(cents, false).await
}

/// Deposit money. The bank honours the key.
#[tool(kind = "write", resource = "account:{id}", requires = "bank", timeout = "50ms", idempotent = true)]
async fn deposit(#[state] bank: &Bank, id: u32, cents: u64) -> Result<String> {
    let _ = id;
    bank.enter(cents, true).await
}

/// Set the overdraft of accounts.
#[tool(kind = "write", resource = "account:{id}", requires = "bank", timeout = "50ms", reversible = true)]
async fn overdraft(#[state] bank: &Bank, id: Vec<u32>, cents: u64) -> Result<String> {
    let _ = id;
    bank.enter(cents, false).await
}

/// Adjust a balance, however long it takes.
#[tool(kind = "write", resource = "account:{id}", requires = "bank")]
pub async fn adjust(#[state] bank: &Bank, id: u32, cents: u64) -> Result<String> {
    let _ = id;
    bank.enter(cents, false).await
}

/// Mail a statement.
#[tool(kind = "write", needs = "nothing", requires = "bank", external = true, timeout = "50ms",
    on_error = |error| declined(error))]
async fn mail(#[state] bank: &Bank, cents: u64) -> Result<String> {
    bank.enter(cents, false).await
}

/// Send a reminder, as often as it takes.
#[tool(kind = "write", needs = "nothing", requires = "bank", external = true, repeatable = true,
    on_error = |error| declined(error))]
async fn remind(#[state] bank: &Bank, cents: u64) -> Result<String> {
    bank.enter(cents, false).await
}

/// Close an account.
#[tool(kind = "destructive", resource = "account:{id}", requires = "bank", confirm = true)]
async fn close(#[state] bank: &Bank, id: u32) -> Result<String> {
    let _ = id;
    bank.enter(0, false).await
}

/// Take a fee from one account through another tool, and then credit another.
#[tool(kind = "write", resource = "account:{id}", requires = "bank")]
async fn with_fee(#[state] bank: &Bank, id: u32, payer: u32, cents: u64) -> Result<String> {
    let _ = id;
    get(payer).await?;
    wire(bank, payer, 1).await?;
    bank.enter(cents, false).await
}

pub fn tools() -> impl IntoIterator<Item = Tool> {
    tools![get, get_slowly, charge, wire, deposit, overdraft, adjust, mail, remind, close, with_fee]
}
