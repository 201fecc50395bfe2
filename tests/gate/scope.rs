//! What a scope allows, and what the model is shown of it.

use anyhow::Result;
use readfirst::{Roles, Scope, Trace, tool, tools};
use serde_json::json;

use crate::shop::*;

#[tool(kind = "write", needs = "nothing", requires = ["edit", "refund"])]
async fn refund(
    #[state] shop: &Shop,
    #[limit("cents")] cents: u64,
    #[limit("tip")] tip: Option<f64>,
) -> Result<()> {
    shop.set("refunded", &format!("{cents} {tip:?}"));
    Ok(())
}

#[tool(kind = "destructive", needs = "nothing", requires = "delete")]
async fn wipe(#[state] shop: &Shop) -> Result<()> {
    shop.set("wiped", "yes");
    Ok(())
}

#[tool(kind = "read", permitted = async |class, call| {
    anyhow::ensure!(!class.is_empty(), "the directory is down");
    Ok(call.scope().is_cleared_for(class))
})]
async fn report(class: &str) -> Result<String> {
    Ok(format!("the {class} report"))
}

fn trace(shop: &Shop, scope: Scope) -> Trace {
    shop.builder().tools(tools![refund, wipe, report]).build().unwrap().trace(scope)
}

fn writes(scope: Scope) -> Vec<String> {
    trace(&Shop::new(), scope)
        .tools()
        .into_iter()
        .filter(|tool| tool.kind.writes())
        .map(|tool| tool.name)
        .collect()
}

/// Reads `id`, and then tries `tool` on it.
async fn attempt(trace: &Trace, tool: &str, id: &str) -> &'static str {
    say(trace, "get_order", json!({"id": id})).await;
    code(
        trace,
        tool,
        if tool == "annotate" { json!({"id": id, "note": "changed"}) } else { json!({"id": id}) },
    )
    .await
}

#[test]
fn the_model_is_shown_only_what_it_may_call() {
    let roles: Roles = serde_json::from_value(json!({"support": ["edit", "refund"]})).unwrap();
    let support = Scope::new("bob").role(&roles, "support").unwrap();
    assert!(writes(Scope::new("bob")).is_empty());
    assert_eq!(writes(support.clone()), ["create_order", "annotate"]);
    assert_eq!(writes(support.clone().limit("cents", 1)), ["create_order", "annotate", "refund"]);
    assert_eq!(writes(support.clone().only_writes(["user:*"])), ["create_order"]);
    assert_eq!(writes(clerk().only_destroys(["user:*"])), ["create_order", "annotate"]);
    assert!(writes(support.read_only().grant("delete")).is_empty());
    assert!(
        trace(&Shop::new(), clerk().only_reads(["user:*"]))
            .tools()
            .iter()
            .all(|tool| tool.name != "get_order")
    );
    assert_eq!(
        Scope::new("bob").role(&roles, "root").unwrap_err().to_string(),
        r#"there is no role named "root""#
    );
}

#[tokio::test]
async fn a_hidden_write_called_by_name_lacks_its_capability() {
    for scope in [Scope::new("bob"), Scope::new("bob").grant("delete"), clerk().read_only()] {
        let shop = Shop::new();
        assert_eq!(attempt(&trace(&shop, scope), "annotate", "A").await, "missing_capability");
        assert_eq!(shop.note("A").unwrap(), "new");
    }
}

#[tokio::test]
async fn patterns_match_whole_segments_and_only_narrow() {
    let shop = Shop::new();
    shop.set("A_archive", "new");
    let trace =
        trace(&shop, clerk().only_writes(["order:A", "order:B"]).only_writes(["order:A", "order:A_archive"]));
    for id in ["A_archive", "B"] {
        assert_eq!(attempt(&trace, "annotate", id).await, "out_of_scope");
        assert_eq!(shop.note(id).unwrap(), "new");
    }
    assert_eq!(attempt(&trace, "annotate", "A").await, "ok");
    assert_eq!(shop.note("A").unwrap(), "changed");
}

#[tokio::test]
async fn destructive_tools_have_a_further_allowlist() {
    let shop = Shop::new();
    let trace = trace(&shop, clerk().only_destroys(["order:B"]));
    assert_eq!(attempt(&trace, "delete_order", "A").await, "out_of_scope");
    assert_eq!(code(&trace, "wipe", json!({})).await, "out_of_scope");
    assert_eq!(attempt(&trace, "annotate", "A").await, "ok");
    assert_eq!(attempt(&trace, "delete_order", "B").await, "ok");
    assert_eq!(
        (shop.note("A").as_deref(), shop.note("B"), shop.note("wiped")),
        (Some("changed"), None, None)
    );
}

#[tokio::test]
async fn writing_does_not_imply_reading() {
    let shop = Shop::new();
    let trace = trace(&shop, clerk().only_reads(["order:A"]));
    assert_eq!(code(&trace, "get_order", json!({"id": "B"})).await, "out_of_scope");
    assert!(!say(&trace, "search_orders", json!({})).await.contains('B'));
    assert!(trace.run(search_orders(&shop)).await.is_err());
    let refused = one(&trace, call("annotate", json!({"id": "B", "note": "x"}))).await;
    assert_eq!((verdict(&refused), refused.refusal().unwrap().remedy()), ("not_read", None));
    assert_eq!(shop.note("B").unwrap(), "new");
}

#[tokio::test]
async fn permitted_decides_by_classification_and_refuses_when_it_cannot() {
    let cleared = trace(&Shop::new(), Scope::new("bob").only_classifications(["public"]));
    assert_eq!(say(&cleared, "report", json!({"class": "public"})).await, "the public report");
    assert_eq!(code(&cleared, "report", json!({"class": "secret"})).await, "out_of_scope");
    let unlimited = trace(&Shop::new(), Scope::new("bob"));
    assert_eq!(code(&unlimited, "report", json!({"class": "secret"})).await, "ok");
    assert!(say(&unlimited, "report", json!({"class": ""})).await.contains("the directory is down"));
}

#[tokio::test]
async fn a_limit_is_exact_and_a_missing_one_refuses() {
    const MOST: u64 = (1 << 53) + 2;
    let shop = Shop::new();
    let scope = clerk().grant("refund");
    assert_eq!(code(&trace(&shop, scope.clone()), "refund", json!({"cents": 0})).await, "over_limit");
    let limited = trace(&shop, scope.clone().limit("cents", MOST));
    assert_eq!(code(&limited, "refund", json!({"cents": MOST + 1})).await, "over_limit");
    assert_eq!(code(&limited, "refund", json!({"cents": 1, "tip": 0.5})).await, "over_limit");
    let tipping = trace(&shop, scope.limit("cents", 5).limit("tip", 0.5));
    assert_eq!(code(&tipping, "refund", json!({"cents": 1, "tip": 0.51})).await, "over_limit");
    for tip in [f64::INFINITY, f64::NAN] {
        tipping.run(refund(&shop, 1, Some(tip))).await.unwrap_err();
    }
    assert_eq!(shop.note("refunded"), None);
    say(&limited, "refund", json!({"cents": MOST})).await;
    assert_eq!(shop.note("refunded").unwrap(), format!("{MOST} None"));
    say(&tipping, "refund", json!({"cents": 5, "tip": 0.5})).await;
    assert_eq!(shop.note("refunded").unwrap(), "5 Some(0.5)");
}

#[tokio::test]
async fn a_traces_own_state_replaces_the_gates() {
    let (shared, own) = (Shop::new(), Shop::new());
    assert_eq!(attempt(&shared.trace().with_state(own.clone()), "annotate", "A").await, "ok");
    assert_eq!([shared.note("A").unwrap(), own.note("A").unwrap()], ["new", "changed"]);
}
