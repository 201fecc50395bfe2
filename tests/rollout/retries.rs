//! The retry assertion passes sound tools and catches unsound ones.

use std::sync::Arc;
use std::time::Duration;

use readfirst::testing::{assert_retry_has_one_effect, sandbox};
use readfirst::{Call, GateBuilder, GateError, ToolCall, tool, tools};

use crate::notes::{Notes, editor};

fn key() -> String {
    Call::current().unwrap().key()
}

/// Post once for each key.
#[tool(kind = "write", needs = "nothing", requires = "edit", idempotent = true)]
async fn keyed(#[state] notes: &Notes) -> Result<(), GateError> {
    if !notes.edits().contains(&key()) {
        notes.add(&key());
    }
    Ok(())
}

/// Post every time, while claiming not to.
#[tool(kind = "write", needs = "nothing", requires = "edit", idempotent = true)]
async fn ignores_key(#[state] notes: &Notes) -> Result<(), GateError> {
    notes.add("post");
    Ok(())
}

/// Post, under the key or not.
#[tool(
    kind = "write", needs = "nothing", requires = "edit",
    reconcile = async |notes, call| Ok(notes.edits().contains(&call.key()).then_some(())),
)]
async fn reconciled(#[state] notes: &Notes, findable: bool) -> Result<(), GateError> {
    notes.add(&if findable { key() } else { String::new() });
    Ok(())
}

/// Post some number of times.
#[tool(kind = "write", needs = "nothing", requires = "edit")]
fn plain(#[state] notes: &Notes, times: usize) -> Result<(), GateError> {
    (0..times).for_each(|_| notes.add("post"));
    Ok(())
}

async fn retry(gate: GateBuilder, tool: &str, arguments: &str) -> usize {
    let notes = Arc::new(Notes::default());
    notes.add("from before");
    let gate =
        gate.tools(tools![keyed, ignores_key, reconciled, plain]).state(notes.clone()).build().unwrap();
    assert_retry_has_one_effect(&editor(&gate), ToolCall::new(tool, arguments), async || notes.edits().len())
        .await;
    notes.edits().len()
}

#[tokio::test]
async fn sound_tools_pass() {
    for (tool, arguments) in
        [("keyed", ""), ("reconciled", r#"{"findable":true}"#), ("plain", r#"{"times":1}"#)]
    {
        assert_eq!(retry(sandbox(), tool, arguments).await, 2);
    }
}

#[tokio::test]
#[should_panic = "retrying ignores_key had an effect of its own"]
async fn a_false_claim_to_be_idempotent_is_caught() {
    retry(sandbox(), "ignores_key", "").await;
}

#[tokio::test]
#[should_panic = "retrying reconciled had an effect of its own"]
async fn a_reconcile_that_misses_its_write_is_caught() {
    retry(sandbox(), "reconciled", r#"{"findable":false}"#).await;
}

#[tokio::test]
#[should_panic = "should add exactly one effect"]
async fn a_write_with_no_effect_is_caught() {
    retry(sandbox(), "plain", r#"{"times":0}"#).await;
}

#[tokio::test]
#[should_panic = "nothing to retry. Refused: the arguments of plain are invalid"]
async fn a_refused_call_proves_nothing() {
    retry(sandbox(), "plain", "").await;
}

#[tokio::test]
#[should_panic = "build this gate with `testing::sandbox()`"]
async fn a_grace_period_proves_nothing() {
    retry(sandbox().grace(Duration::from_secs(1)), "keyed", "").await;
}
