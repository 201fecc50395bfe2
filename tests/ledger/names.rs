//! Canonical ids: an account's name and its number are one resource.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use readfirst::{BoxError, Gate, Memory, Resource, ResourceType, Scope, ToolCall, Trace, tool, tools};
use serde_json::json;

use crate::desk::{editor, rival};
use crate::support::{call, code, one, play, rows};

/// Each account's name and balance. Its number is its place.
#[derive(Clone)]
struct Bank(Arc<Mutex<Vec<(&'static str, u64)>>>);

impl Bank {
    fn number(&self, id: &str) -> Result<usize> {
        let accounts = self.0.lock().unwrap();
        let named = || accounts.iter().position(|(name, _)| *name == id);
        id.parse().ok().filter(|number| *number < accounts.len()).or_else(named).context("no such account")
    }

    fn balances(&self) -> Vec<u64> {
        self.0.lock().unwrap().iter().map(|(_, balance)| *balance).collect()
    }

    fn swap_names(&self) {
        let mut accounts = self.0.lock().unwrap();
        (accounts[0].0, accounts[1].0) = (accounts[1].0, accounts[0].0);
    }
}

impl ResourceType for Bank {
    async fn canonical(&self, id: &str, _: &Scope) -> Result<String, BoxError> {
        Ok(self.number(id)?.to_string())
    }
}

#[tool(kind = "read", resource = "account:{id}")]
async fn get_balance(#[state] bank: &Bank, id: &str) -> Result<u64> {
    Ok(bank.balances()[bank.number(id)?])
}

#[tool(kind = "write", resource = "account:{id}", requires = "edit", check = |id, cents, call| {
    if call.seen::<u64>(Resource::new("account", id))? >= *cents { Ok(()) } else { Err("too little".into()) }
})]
async fn debit(#[state] bank: &Bank, id: &str, cents: u64) -> Result<()> {
    let number = bank.number(id)?;
    bank.0.lock().unwrap()[number].1 -= cents;
    Ok(())
}

fn balance(id: &str) -> ToolCall {
    call("get_balance", json!({"id": id}))
}

fn take(id: &str, cents: u64) -> ToolCall {
    call("debit", json!({"id": id, "cents": cents}))
}

fn open(scope: Scope) -> (Bank, Trace) {
    let bank = Bank(Arc::new(Mutex::new(vec![("savings", 100), ("rent", 10)])));
    let gate = Gate::builder(Memory::new()).tools(tools![get_balance, debit]).state(bank.clone());
    (bank.clone(), gate.resource_type("account", bank).sandbox().build().unwrap().trace(scope))
}

#[tokio::test]
async fn a_read_by_either_name_grounds_a_write_and_its_check_by_the_other() {
    let (bank, trace) = open(editor());
    play(&trace, [balance("savings"), take("0", 5), balance("1"), take("rent", 5)]).await;
    assert_eq!(bank.balances(), [95, 5]);
    let named: Vec<_> = rows(&trace).await.iter().flat_map(|row| row.resources().cloned()).collect();
    assert_eq!(named, ["account:0", "account:0", "account:1", "account:1"]);
}

#[tokio::test]
async fn a_write_by_one_name_outdates_a_read_by_the_other() {
    let (bank, trace) = open(editor());
    play(&trace, [balance("savings")]).await;
    play(&rival(&trace), [balance("0"), take("0", 1)]).await;
    let reply = one(&trace, take("savings", 100)).await;
    assert_eq!(reply.refusal().unwrap().remedy(), Some(&balance("0")));
    assert_eq!(bank.balances(), [99, 10]);
}

#[tokio::test]
async fn a_name_that_has_passed_to_another_account_means_that_account() {
    let (bank, trace) = open(editor());
    play(&trace, [balance("savings")]).await;
    bank.swap_names();
    assert_eq!(code(&trace, take("savings", 50)).await, "not_read");
    play(&trace, [balance("1")]).await;
    assert_eq!(code(&trace, take("savings", 50)).await, "check_failed");
    assert_eq!(bank.balances(), [100, 10]);
}

#[tokio::test]
async fn the_host_and_the_scope_go_by_the_canonical_id() {
    let (bank, trace) = open(editor().only_writes(["account:0"]));
    play(&trace, [balance("0"), balance("1")]).await;
    assert_eq!(code(&trace, take("rent", 1)).await, "out_of_scope");
    trace.forget("account:savings").await.unwrap();
    assert_eq!(code(&trace, take("0", 1)).await, "not_read");
    trace.observe_with(|seen| _ = seen.record("account:savings").value(&100)).await.unwrap();
    play(&trace, [take("0", 1)]).await;
    assert_eq!(bank.balances(), [99, 10]);
}

#[tokio::test]
async fn an_id_that_its_type_rejects_is_refused_with_the_reason() {
    let (_, trace) = open(editor());
    let reply = one(&trace, take("holiday", 1)).await;
    assert_eq!(reply.text(), "Refused: debit cannot be used on that: account:holiday: no such account.");
    assert_eq!(trace.observe("account:holiday").await.unwrap_err().code(), "invalid_resource");
}
