//! Lists, sets and maps as arguments, where JSON alone does not say what they mean.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use readfirst::{Resource, Trace, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shop::*;

type Done = Mutex<Vec<usize>>;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Item {
    id: String,
    size: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Letter {
    to: Option<HashSet<String>>,
    lines: Vec<String>,
}

#[tool(
    kind = "destructive",
    resource = "sku:{items.id}/{items.size}",
    needs = "nothing",
    requires = "delete"
)]
async fn purge(#[state] done: &Done, items: Vec<Item>) -> Result<()> {
    done.lock().unwrap().push(items.len());
    Ok(())
}

#[tool(kind = "write", needs = "nothing", requires = "edit", external = true, on_error = || None)]
async fn mail(#[state] done: &Done, letter: Letter) -> Result<()> {
    done.lock().unwrap().push(letter.lines.len());
    Ok(())
}

#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn tip(
    #[state] done: &Done,
    #[serde(default)]
    #[limit("tip")]
    amount: f32,
) -> Result<()> {
    done.lock().unwrap().push(amount as usize);
    Ok(())
}

#[tool(kind = "write", resource = "sku:{ids}", reads = || Resource::from("order:A"), needs = "nothing", requires = "edit")]
async fn stock(#[state] done: &Done, ids: Vec<String>) -> Result<()> {
    done.lock().unwrap().push(ids.len());
    Ok(())
}

#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn label(#[state] done: &Done, #[cited] words: Vec<String>) -> Result<()> {
    done.lock().unwrap().push(words.len());
    Ok(())
}

fn start() -> (Trace, Arc<Done>) {
    let done = Arc::<Done>::default();
    let gate = Shop::new()
        .builder()
        .tools(tools![purge, mail, tip, stock, label])
        .state(done.clone())
        .build()
        .unwrap();
    (gate.trace(clerk().only_writes(["sku:mine/*"]).limit("tip", 10)), done)
}

#[tokio::test]
async fn an_element_with_half_an_id_does_not_slip_past_the_scope() {
    let (trace, done) = start();
    let mine = json!({"id": "mine", "size": "S"});
    assert_eq!(code(&trace, "purge", json!({"items": [mine, {"id": "theirs"}]})).await, "invalid_arguments");
    assert_eq!(code(&trace, "purge", json!({"items": [mine]})).await, "ok");
    assert_eq!(*done.lock().unwrap(), [1]);
}

#[tokio::test]
async fn a_set_is_the_same_in_any_order_and_a_list_is_not() {
    let (trace, done) = start();
    let mut to: Vec<_> = ('a'..='h').collect();
    for expected in ["ok", "duplicate", "duplicate"] {
        to.rotate_left(1);
        assert_eq!(code(&trace, "mail", json!({"letter": {"to": to, "lines": ["x", "y"]}})).await, expected);
    }
    assert_eq!(code(&trace, "mail", json!({"letter": {"to": to, "lines": ["y", "x"]}})).await, "ok");
    assert_eq!(*done.lock().unwrap(), [2, 2]);
}

#[tokio::test]
async fn a_float_that_overflows_is_not_taken_for_one_left_out() {
    let (trace, done) = start();
    assert_eq!(code(&trace, "tip", json!({"amount": 1e39})).await, "over_limit");
    assert_eq!(code(&trace, "tip", json!({})).await, "ok");
    assert_eq!(*done.lock().unwrap(), [0]);
}

#[tokio::test]
async fn an_empty_list_names_nothing_and_an_empty_string_cites_nothing() {
    let (trace, done) = start();
    assert_eq!(code(&trace, "stock", json!({"ids": []})).await, "invalid_arguments");
    assert_eq!(code(&trace, "label", json!({"words": [""]})).await, "ok");
    assert_eq!(*done.lock().unwrap(), [1]);
}
