//! The calls of one message: order, concurrency, panics and counts.

use std::sync::Arc;

use anyhow::Result;
use readfirst::audit::Status;
use readfirst::{ToolCall, Trace, tool, tools};
use serde_json::json;
use tokio::sync::Barrier;

use crate::shop::*;

#[tool(kind = "read", timeout = "20s")]
async fn meet(#[state] barrier: &Barrier) -> Result<()> {
    barrier.wait().await;
    Ok(())
}

#[tool(kind = "write", resource = "order:{id}", needs = "nothing", requires = "edit")]
async fn slow_append(#[state] shop: &Shop, id: &str, text: &str, yields: u8) -> Result<()> {
    let before = shop.note("A").unwrap();
    for _ in 0..yields {
        tokio::task::yield_now().await;
    }
    shop.set("A", &format!("{before} {id}{text}"));
    Ok(())
}

#[tool(kind = "read", check = |in_hook| if *in_hook { panic!("in a hook") } else { Ok::<_, String>(()) })]
async fn bad_read(in_hook: bool) -> Result<()> {
    panic!("in a body: {in_hook}")
}

#[tool(kind = "write", needs = "nothing", requires = "edit")]
fn bad_write() -> Result<()> {
    panic!("in a plain body")
}

#[tool(kind = "read", timeout = "10ms")]
async fn stall() -> Result<()> {
    std::future::pending().await
}

fn trace(shop: &Shop) -> Trace {
    let gate = shop.builder().tools(tools![meet, slow_append, bad_read, bad_write, stall]);
    gate.state(Arc::new(Barrier::new(3))).build().unwrap().trace(clerk())
}

#[tokio::test]
async fn reads_run_side_by_side() {
    let replies = trace(&Shop::new()).dispatch(vec![ToolCall::new("meet", ""); 3]).await;
    assert_eq!(replies.iter().map(verdict).collect::<Vec<_>>(), ["ok"; 3]);
}

#[tokio::test]
async fn writes_run_one_after_another_and_reads_keep_their_place() {
    let shop = Shop::new();
    let append = |id: &str, yields: u8| call("slow_append", json!({"id": id, "text": "!", "yields": yields}));
    let read = || call("get_order", json!({"id": "A"}));
    let replies =
        trace(&shop).dispatch([read(), append("A", 9), append("B", 0), read(), append("A", 3)]).await;
    assert_eq!([replies[0].text(), replies[3].text()], ["new", "new A! B!"]);
    assert_eq!(shop.note("A").unwrap(), "new A! B! A!");
}

#[tokio::test]
async fn a_long_message_keeps_its_order() {
    let shop = Shop::new();
    let calls = (0..500).map(|n| call("slow_append", json!({"id": n, "text": "", "yields": n % 3})));
    assert_eq!(tokio::spawn(trace(&shop).dispatch(calls)).await.unwrap().len(), 500);
    assert_eq!(shop.note("A").unwrap(), (0..500).fold("new".to_owned(), |all, n| format!("{all} {n}")));
    assert!(trace(&shop).dispatch([]).await.is_empty());
}

#[tokio::test]
async fn a_panic_or_a_stall_leaves_the_rest_of_the_turn_unharmed() {
    let shop = Shop::new();
    let trace = trace(&shop);
    let calls = [
        call("bad_read", json!({"in_hook": false})),
        call("bad_read", json!({"in_hook": true})),
        call("bad_write", json!({})),
        call("stall", json!({})),
        call("create_order", json!({})),
    ];
    let replies = trace.dispatch(calls).await;
    assert_eq!(
        replies.iter().map(verdict).collect::<Vec<_>>(),
        ["unavailable", "check_failed", "outcome_unknown", "unavailable", "ok"]
    );
    assert!(shop.note("N2").is_some());
    let statuses: Vec<_> = rows(&trace).await.iter().map(|row| row.status).collect();
    assert_eq!(
        statuses,
        [Status::Failed, Status::Refused, Status::Unknown, Status::Failed, Status::Succeeded]
    );
}

#[tokio::test]
async fn a_panic_in_a_direct_call_is_recorded_and_reaches_the_caller() {
    let trace = trace(&Shop::new());
    assert!(tokio::spawn(trace.run(async { bad_write() })).await.unwrap_err().is_panic());
    assert_eq!(rows(&trace).await[0].status, Status::Unknown);
}

#[tokio::test]
async fn stats_give_the_refusal_rate_by_tool_and_code() {
    let trace = Shop::new().trace();
    let write = || call("annotate", json!({"id": "A", "note": "x"}));
    let _ = trace
        .dispatch([write(), call("get_order", json!({"id": "A"})), write(), call("nope", json!({}))])
        .await;
    let _ = trace.dispatch([write(), write()]).await;
    let stats = trace.gate().stats();
    assert_eq!(stats.tools.keys().collect::<Vec<_>>(), ["(unknown)", "annotate", "get_order"]);
    assert_eq!(stats.tools["annotate"].refusals, [("not_read", 1), ("read_in_same_turn", 1)].into());
    assert_eq!(stats.tools["annotate"].refusal_rate(), 0.5);
    assert_eq!((stats.total().calls, stats.total().refused(), rows(&trace).await.len()), (6, 3, 6));
}
