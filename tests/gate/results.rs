//! What the model, a Rust caller and the audit each get of a result.

use std::collections::BTreeMap;

use anyhow::Result;
use readfirst::audit::Status;
use readfirst::{Tool, Trace, tool, tools};
use serde_json::json;

use crate::shop::*;

/// JSON has no such keys.
type Unshowable = BTreeMap<(u8, u8), u8>;

#[tool(kind = "read", resource = "order:A")]
async fn peek() -> Result<Unshowable> {
    Ok([((1, 2), 3)].into())
}

#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn poke(#[state] shop: &Shop) -> Result<Unshowable> {
    shop.set("A", "poked");
    Ok([((1, 2), 3)].into())
}

#[tool(kind = "read")]
async fn essay(ending: &str) -> Result<String> {
    Ok(format!("{} {ending}", "x".repeat(1000)))
}

#[tool(kind = "read")]
async fn whisper(#[redact] secret: &str) -> Result<String> {
    Ok(format!("{}{secret}", "x".repeat(240)))
}

#[tool(kind = "read")]
async fn quote(#[cited] words: Vec<String>) -> Result<usize> {
    Ok(words.len())
}

fn trace(shop: &Shop, tools: Vec<Tool>) -> Trace {
    shop.builder().tools(tools).build().unwrap().trace(clerk())
}

#[tokio::test]
async fn a_result_that_cannot_be_shown_fails_a_read_and_not_a_write() {
    let shop = Shop::new();
    let trace = trace(&shop, tools![peek, poke]);
    assert!(say(&trace, "peek", json!({})).await.starts_with("Error: its result cannot be shown"));
    assert_eq!(code(&trace, "annotate", json!({"id": "A", "note": "x"})).await, "not_read");
    assert!(say(&trace, "poke", json!({})).await.starts_with("Done, but its result cannot be shown"));
    assert_eq!(
        (shop.note("A").unwrap(), rows(&trace).await.pop().unwrap().status),
        ("poked".into(), Status::Succeeded)
    );
}

#[tokio::test]
async fn a_long_result_has_the_same_summary_whichever_way_it_was_called() {
    let trace = trace(&Shop::new(), tools![essay]);
    assert_eq!(trace.run(essay("end")).await.unwrap(), say(&trace, "essay", json!({"ending": "end"})).await);
    let summaries: Vec<_> = rows(&trace).await.into_iter().map(|row| row.end.unwrap().text).collect();
    assert_eq!(summaries, vec![format!("\"{}…", "x".repeat(255)); 2]);
}

#[tokio::test]
async fn all_of_a_direct_calls_result_is_kept_for_citations() {
    let trace = trace(&Shop::new(), tools![essay, quote]);
    trace.run(essay("end")).await.unwrap();
    assert_eq!(say(&trace, "quote", json!({"words": ["end", "", "end"]})).await, "3");
}

#[tokio::test]
async fn a_direct_calls_summary_is_scrubbed_before_it_is_cut() {
    let trace = trace(&Shop::new(), tools![whisper]);
    trace.run(whisper(&"s3cr3t".repeat(10))).await.unwrap();
    assert!(rows(&trace).await.remove(0).end.unwrap().text.ends_with("x[redacted]\""));
}

#[tokio::test]
async fn a_row_keeps_invalid_arguments_only_if_they_are_short() {
    let trace = Shop::new().trace();
    for name in ["x".into(), "x".repeat(3000)] {
        assert_eq!(code(&trace, "get_order", json!({"name": name})).await, "invalid_arguments");
    }
    let kept: Vec<_> = rows(&trace).await.iter().map(|row| row.arguments.clone()).collect();
    assert_eq!(kept, [r#"{"name":"x"}"#, "null"]);
}

#[tokio::test]
async fn a_row_has_null_for_arguments_that_cannot_be_recorded() {
    #[tool(kind = "read")]
    async fn lookup(table: Unshowable) -> Result<usize> {
        Ok(table.len())
    }

    let trace = trace(&Shop::new(), tools![lookup]);
    let error = trace.run(lookup([((1, 2), 3)].into())).await.unwrap_err();
    assert!(error.to_string().contains("`table` cannot be recorded"), "{error}");
    assert_eq!(rows(&trace).await[0].arguments, "null");
}
