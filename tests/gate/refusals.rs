//! What a refusal says, and that its remedy works.

use anyhow::Result;
use readfirst::{Gate, Memory, Resource, Scope, Tool, tool, tools};
use serde_json::{Value, json};

use crate::shop::*;

#[tokio::test]
async fn a_refusal_gives_the_cause_and_the_next_step() {
    let shop = Shop::new();
    let gate = shop.builder().build().unwrap();
    let (trace, other) = (gate.trace(clerk().only_writes(["order:A"])), gate.trace(clerk()));
    let write = async |id: &str| say(&trace, "annotate", json!({"id": id, "note": "x"})).await;
    assert_eq!(
        write("A").await,
        r#"Refused: order:A has not been read. Call get_order({"id":"A"}), then try again."#
    );
    assert_eq!(
        write("B").await,
        "Refused: annotate is not allowed here: this user may not change order:B. Do not retry; tell the user."
    );
    for trace in [&trace, &other] {
        trace.run(get_order(&shop, "A")).await.unwrap();
    }
    other.run(annotate(&shop, "A", "theirs")).await.unwrap();
    assert_eq!(
        write("A").await,
        r#"Refused: order:A has changed since last read. Call get_order({"id":"A"}), then try again."#
    );
    assert_eq!(
        say(&gate.trace(Scope::new("bob")), "delete", json!({})).await,
        r#"Refused: there is no tool named "delete". Use get_order, search_orders or list_orders."#
    );
    assert_eq!(say(&trace, "get_order", json!({"id": "Z"})).await, "Error: no such order");
    assert_eq!(shop.note("A").unwrap(), "theirs");
}

#[tool(kind = "write", resource = "item:{id}", requires = "edit")]
async fn restock(#[state] shop: &Shop, id: &str) -> Result<()> {
    shop.set(id, "restocked");
    Ok(())
}

/// The advice for a blind write to `id`, given these reads. A remedy is followed, and must work.
async fn advice(reads: Vec<Tool>, id: &str) -> String {
    let shop = Shop::new();
    let trace = Gate::builder(Memory::new())
        .tools(reads)
        .tools(tools![restock])
        .state(shop.clone())
        .sandbox()
        .build()
        .unwrap()
        .trace(clerk());
    let refused = one(&trace, call("restock", json!({"id": id}))).await;
    if let Some(remedy) = refused.refusal().unwrap().remedy() {
        assert_eq!(verdict(&one(&trace, remedy.clone()).await), "ok");
        say(&trace, "restock", json!({"id": id})).await;
        assert_eq!(shop.note(id).unwrap(), "restocked");
    }
    refused.text().split_once("read. ").unwrap().1.to_owned()
}

#[tokio::test]
async fn a_remedy_is_offered_only_where_it_can_be_made() {
    #[tool(kind = "read", resource = "item:{numbers}")]
    async fn by_numbers(numbers: Vec<u32>, verbose: Option<bool>) -> Result<Value> {
        Ok(json!([numbers, verbose]))
    }

    #[tool(kind = "read", resource = "item:{id}")]
    async fn in_currency(id: &str, currency: &str) -> Result<Value> {
        Ok(json!([id, currency]))
    }

    #[tool(kind = "read", resource = "item:{id}", permitted = |id| id != "secret")]
    fn guarded(id: &str) -> Result<Value> {
        Ok(id.into())
    }

    #[tool(kind = "read", resource = |text| Resource::new("item", text))]
    async fn by_hook(text: &str) -> Result<Value> {
        Ok(text.into())
    }

    let nothing = "No tool open to this user can show it, so do not retry; tell the user.";
    assert_eq!(
        advice(tools![in_currency, by_numbers], "7").await,
        r#"Call by_numbers({"numbers":[7]}), then try again."#
    );
    assert_eq!(advice(tools![guarded], "a\"b").await, r#"Call guarded({"id":"a\"b"}), then try again."#);
    assert_eq!(advice(tools![in_currency, by_hook], "7").await, "Read it with in_currency, then try again.");
    assert_eq!(advice(tools![by_hook], "7").await, "Read it with by_hook, then try again.");
    assert_eq!(advice(tools![by_numbers], "-7").await, nothing);
    assert_eq!(advice(tools![guarded], "secret").await, nothing);
}

#[tokio::test]
async fn a_read_that_showed_nothing_is_not_offered_again() {
    #[tool(kind = "read", resource = "order:{id}", sees = |seen| seen.own().nothing())]
    async fn count_lines(id: &str) -> Result<usize> {
        Ok(id.len())
    }

    #[tool(kind = "read", resource = "order:{id}", sees = |seen| seen.own().version(1))]
    async fn fetch(id: &str) -> Result<String> {
        Ok(id.into())
    }

    let shop = Shop::new();
    let gate = Gate::builder(Memory::new()).tools(tools![count_lines, fetch, annotate]).state(shop.clone());
    let trace = gate.sandbox().build().unwrap().trace(clerk());
    let write = || call("annotate", json!({"id": "A", "note": "x"}));
    for offered in ["count_lines", "fetch"] {
        let remedy = one(&trace, write()).await.refusal().unwrap().remedy().unwrap().clone();
        assert_eq!(one(&trace, remedy).await.name(), offered);
    }
    assert!(!one(&trace, write()).await.is_error());
    assert_eq!(shop.note("A").unwrap(), "x");
}

#[tokio::test]
async fn the_model_is_pointed_only_to_reads_of_the_right_type() {
    #[tool(kind = "read", resource = "user:{id}")]
    async fn get_user(id: &str) -> Result<String> {
        Ok(id.into())
    }

    let gate =
        Gate::builder(Memory::new()).tools(tools![get_user, search_orders, annotate]).state(Shop::new());
    let text =
        say(&gate.sandbox().build().unwrap().trace(clerk()), "annotate", json!({"id": "A", "note": "x"}))
            .await;
    assert!(
        text.contains("search_orders") && !text.contains("get_user") && !text.contains("annotate"),
        "{text}"
    );
}

#[tokio::test]
async fn a_refusal_that_no_call_can_correct_never_halts_a_trace() {
    let trace = Shop::new().builder().halt_after(1).build().unwrap().trace(Scope::new("eve"));
    for _ in 0..2 {
        assert_eq!(code(&trace, "create_order", json!({})).await, "missing_capability");
    }
}
