//! The answer to an unknown write waits for the conversation that it is owed to, and counts there.

use std::time::Duration;

use anyhow::Result;
use readfirst::audit::Status;
use readfirst::{GateBuilder, GateError, Mode, tool, tools};
use serde_json::json;

use crate::bank::{Bank, Next, adjust};
use crate::world::{World, gets};

on_every_store![
    other_writes_in_between_do_not_take_the_answer,
    an_answer_that_nobody_came_for_is_let_go,
    a_reconciled_result_counts_as_a_call_of_the_trace,
    an_idempotent_retry_lends_its_way_past_the_hold_to_nested_writes,
    a_shadowed_write_lifts_no_hold,
    the_model_is_told_what_it_can_safely_do_next,
    a_busy_resource_is_named,
];

#[tool(kind = "write", resource = "account:{id}", needs = "nothing", requires = "bank", timeout = "50ms",
    reconcile = async |bank, call| bank.receipt(&call.key()))]
async fn levy(#[state] bank: &Bank, id: u32, cents: u64) -> Result<String> {
    let _ = id;
    bank.enter(cents, false).await
}

#[tool(kind = "write", needs = "nothing", requires = "bank", preconditions = ["levy"],
    check = |call| match call.earlier()?.iter().filter(|call| call.tool() == "levy").count() {
        1 => Ok(()),
        levies => Err(format!("{levies} levies").into()),
    })]
async fn refund(#[state] bank: &Bank, #[cited] receipt: &str) -> Result<String> {
    let _ = receipt;
    bank.enter(1, false).await
}

#[tool(kind = "write", resource = "account:{id}", requires = "bank", idempotent = true)]
async fn deposit_and_adjust(#[state] bank: &Bank, id: u32, cents: u64) -> Result<String> {
    bank.enter(cents, true).await?;
    adjust(bank, id, 1).await
}

async fn with_tools(world: World) -> World {
    world.restart_with(|gate| gate.tools(tools![levy, refund, deposit_and_adjust])).await
}

async fn other_writes_in_between_do_not_take_the_answer(world: World) {
    let world = with_tools(world).await;
    let bob = world.model("bob").await;
    let (alice, _) = world.lose("levy", Next::CommitAndHang).await;
    gets!(bob.pay("wire", 1, 7), "stale_read");
    bob.read(1).await;
    gets!(bob.pay("wire", 1, 7), "receipt 2");
    gets!(alice.pay("levy", 1, 500), "receipt 1");
    assert_eq!(world.bank.effects(), [500, 7]);
}

async fn an_answer_that_nobody_came_for_is_let_go(world: World) {
    let world = with_tools(world).await;
    let (_, first) = world.lose("levy", Next::CommitAndHang).await;
    world.gate.reconcile().await.unwrap();
    world.pass(Duration::from_hours(2));
    gets!(world.model("bob").await.pay("wire", 1, 7), "receipt 2");
    assert!(!world.row(first).await.holding);
    assert_eq!(world.bank.effects(), [500, 7]);
}

async fn a_reconciled_result_counts_as_a_call_of_the_trace(world: World) {
    let world = with_tools(world).await;
    let model = world.model("alice").await;
    let levy = || crate::world::payment("levy", 1, 500).with_key("order 9");
    world.bank.will(Next::CommitAndHang);
    gets!(model.send(levy()), "outcome_unknown");
    gets!(model.call("refund", json!({"receipt": "receipt 1"})), "precondition_not_met");
    gets!(model.send(levy()), "receipt 1");
    gets!(model.send(levy()), "receipt 1");
    gets!(model.call("refund", json!({"receipt": "receipt 1"})), "receipt 2");
    assert_eq!(world.bank.effects(), [500, 1]);
}

async fn an_idempotent_retry_lends_its_way_past_the_hold_to_nested_writes(world: World) {
    let world = with_tools(world).await;
    let (model, first) = world.lose("deposit_and_adjust", Next::Fail("the request timed out")).await;
    gets!(model.pay("deposit_and_adjust", 1, 500), "receipt 2");
    assert_eq!(world.row(first).await.status, Status::Succeeded);
    assert_eq!(world.bank.effects(), [500, 1]);
}

async fn a_shadowed_write_lifts_no_hold(world: World) {
    let world = world.restart_with(|gate| gate.tool_mode("adjust", Mode::Shadow)).await;
    let (model, first) = world.lose("overdraft", Next::Hang).await;
    world.pass_grace();
    model.read(1).await;
    gets!(model.pay("adjust", 1, 7), "shadowed");
    assert!(world.row(first).await.holding && world.bank.effects().is_empty());
}

async fn the_model_is_told_what_it_can_safely_do_next(world: World) {
    let model = world.model("alice").await;
    for (id, tool, advice) in [
        (3, "deposit", "It is safe to repeat"),
        (4, "charge", "it will not be done twice"),
        (5, "overdraft", "read what it would have changed"),
        (6, "wire", "someone must check"),
    ] {
        model.read(id).await;
        world.bank.will(Next::Hang);
        let reply = model.pay(tool, id, 1).await;
        assert!(reply.text().contains(advice), "{}", reply.text());
    }
    assert!(world.bank.effects().is_empty());
}

async fn a_busy_resource_is_named(world: World) {
    let impatient = |gate: GateBuilder| gate.lock_wait(Duration::from_millis(20));
    let (near, far) = (world.restart_with(impatient).await, world.restart_with(impatient).await);
    let alice = near.model("alice").await;
    world.bank.will(Next::Pause);
    let meanwhile = async {
        world.bank.entered.notified().await;
        for gate in [&near, &far] {
            let reply = gate.model("bob").await.call("overdraft", json!({"id": [1, 2], "cents": 7})).await;
            assert_eq!(reply.refusal(), Some(&GateError::ResourceBusy { what: "account:2".into() }));
        }
        world.bank.proceed.notify_one();
    };
    let (reply, ()) = tokio::join!(alice.pay("adjust", 2, 500), meanwhile);
    assert_eq!((reply.text(), world.bank.effects()), ("receipt 1", vec![500]));
}
