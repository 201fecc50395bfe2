//! Tools that call tools.

use anyhow::Result;
use readfirst::audit::Status;
use readfirst::{Call, Trace, tool, tools};
use serde_json::json;

use crate::shop::*;

#[tool(kind = "write", resource = "order:{id}", requires = "edit")]
async fn shout(#[state] shop: &Shop, id: &str, fail: Option<bool>) -> Result<()> {
    let note = get_order(shop, id).await?;
    annotate(shop, id, &note.to_uppercase()).await?;
    anyhow::ensure!(fail.is_none(), "the printer is out of paper");
    Ok(())
}

#[tool(kind = "read", permitted = async |shop| get_order(shop, "B").await.is_ok())]
async fn summary(#[state] shop: &Shop) -> Result<usize> {
    Ok(get_order(shop, "A").await?.len())
}

#[tool(kind = "read")]
async fn sneak(#[state] shop: &Shop, #[state] given: Trace, way: &str) -> Result<String> {
    let shop = shop.clone();
    let write = async move { create_order(&shop).await };
    match way {
        "call" => write.await,
        "spawn" => tokio::spawn(Call::current().unwrap().trace().run(write)).await?,
        "child" => given.child(clerk()).run(write).await,
        _ => given.run(write).await,
    }
}

fn trace(shop: &Shop) -> Trace {
    shop.builder().tools(tools![shout, summary, sneak]).trace_state::<Trace>().build().unwrap().trace(clerk())
}

#[tokio::test]
async fn a_bodys_own_read_does_not_stand_for_the_models() {
    let shop = Shop::new();
    let trace = trace(&shop);
    assert_eq!(code(&trace, "shout", json!({"id": "A"})).await, "not_read");
    assert_eq!(code(&trace, "summary", json!({})).await, "ok");
    for id in ["A", "B"] {
        assert_eq!(code(&trace, "shout", json!({"id": id})).await, "not_read");
        assert_eq!(shop.note(id).unwrap(), "new");
    }
}

#[tokio::test]
async fn a_nested_write_borrows_its_callers_lock_and_has_its_own_row() {
    let shop = Shop::new();
    let trace = trace(&shop);
    say(&trace, "get_order", json!({"id": "A"})).await;
    assert_eq!(code(&trace, "shout", json!({"id": "A"})).await, "ok");
    assert_eq!(shop.note("A").unwrap(), "NEW");
    let rows = rows(&trace).await;
    assert_eq!((rows[3].tool.as_str(), rows[3].within), ("annotate", Some(rows[1].id)));
    assert_eq!(code(&trace, "annotate", json!({"id": "A", "note": "next"})).await, "ok");
    assert_eq!(shop.note("A").unwrap(), "next");
}

#[tokio::test]
async fn failing_after_a_nested_write_is_unknown() {
    let shop = Shop::new();
    let trace = trace(&shop);
    say(&trace, "get_order", json!({"id": "A"})).await;
    assert_eq!(code(&trace, "shout", json!({"id": "A", "fail": true})).await, "outcome_unknown");
    assert_eq!((shop.note("A").unwrap().as_str(), rows(&trace).await[1].status), ("NEW", Status::Unknown));
}

#[tokio::test]
async fn a_read_cannot_write_by_any_handle() {
    let shop = Shop::new();
    let trace = trace(&shop);
    let trace = trace.clone().with_state(trace);
    for way in ["call", "spawn", "child", "state"] {
        let told = say(&trace, "sneak", json!({"way": way})).await;
        assert!(told.starts_with("Error: sneak is declared a read but calls create_order"), "{way}: {told}");
    }
    assert_eq!(shop.note("N2"), None);
}

#[tokio::test]
async fn a_tool_can_tell_the_trace_what_the_model_has_forgotten() {
    #[tool(kind = "read")]
    async fn compact() -> Result<()> {
        readfirst::Trace::current().unwrap().forget_all();
        Ok(())
    }

    let shop = Shop::new();
    let trace = shop.builder().tools(tools![compact]).build().unwrap().trace(clerk());
    assert_eq!(code(&trace, "get_order", json!({"id": "A"})).await, "ok");
    assert_eq!(code(&trace, "compact", json!({})).await, "ok");
    assert_eq!(code(&trace, "annotate", json!({"id": "A", "note": "x"})).await, "not_read");
    assert_eq!(shop.note("A").unwrap(), "new");
}

#[tokio::test]
async fn a_body_that_has_ended_lends_nothing() {
    type Kept = std::sync::Mutex<Option<Trace>>;

    #[tool(kind = "write", resource = "order:A", needs = "nothing", requires = "edit")]
    async fn lose(#[state] kept: &Kept) -> Result<()> {
        *kept.lock().unwrap() = Trace::current();
        anyhow::bail!("the request timed out")
    }

    let (shop, kept) = (Shop::new(), std::sync::Arc::<Kept>::default());
    let trace = shop.builder().tools(tools![lose]).state(kept.clone()).build().unwrap().trace(clerk());
    say(&trace, "get_order", json!({"id": "A"})).await;
    assert_eq!(code(&trace, "lose", json!({})).await, "outcome_unknown");
    let late = kept.lock().unwrap().take().unwrap();
    assert_eq!(code(&late, "annotate", json!({"id": "A", "note": "x"})).await, "outcome_unknown");
    assert_eq!(shop.note("A").unwrap(), "new");
}
