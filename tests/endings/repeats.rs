//! When the same call again is the same request: duplicates and the host's keys.

use serde_json::json;

use crate::bank::Next;
use crate::world::{Model, World, gets, payment, scope};

on_every_store![
    an_identical_call_is_a_duplicate_only_on_an_external_tool,
    a_duplicate_is_recognised_however_it_is_spelt_and_wherever_the_trace_resumes,
    identical_calls_in_one_message_have_one_effect,
    a_host_key_returns_the_first_result_in_any_trace,
    a_host_key_is_free_again_after_a_failure,
    a_host_key_stays_with_an_unknown_write,
    a_new_host_key_is_a_new_request,
    calls_that_race_on_one_host_key_have_one_effect,
];

async fn an_identical_call_is_a_duplicate_only_on_an_external_tool(world: World) {
    let model = world.model("alice").await;
    gets!(model.pay("wire", 1, 1), "receipt 1");
    gets!(model.pay("charge", 1, 2), "receipt 2");
    gets!(model.pay("wire", 1, 1), "receipt 3");
    gets!(model.pay("charge", 1, 2), "duplicate");
    gets!(model.call("remind", json!({"cents": 3})), "receipt 4");
    gets!(model.call("remind", json!({"cents": 3})), "receipt 5");
    gets!(world.model("alice").await.pay("charge", 1, 2), "receipt 6");
    assert_eq!(world.bank.effects(), [1, 2, 1, 3, 3, 2]);
}

async fn a_duplicate_is_recognised_however_it_is_spelt_and_wherever_the_trace_resumes(world: World) {
    let model = world.model("alice").await;
    gets!(model.pay("charge", 1, 500), "receipt 1");
    let resumed = Model(world.restart().await.gate.resume(&model.0.snapshot(), scope("alice")).unwrap());
    gets!(resumed.call("charge", json!({"memo": null, "cents": 500.0, "id": "1"})), "duplicate");
    assert_eq!(world.bank.effects(), [500]);
}

async fn identical_calls_in_one_message_have_one_effect(world: World) {
    let replies = world.model("alice").await.0.dispatch(vec![payment("charge", 1, 500); 3]).await;
    assert_eq!(replies.iter().filter(|reply| reply.is_error()).count(), 2);
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_host_key_returns_the_first_result_in_any_trace(world: World) {
    let keyed = |cents| payment("wire", 1, cents).with_key("invoice 7");
    gets!(world.model("alice").await.send(keyed(500)), "receipt 1");
    let unread = Model(world.restart().await.gate.trace(scope("alice")));
    gets!(unread.send(keyed(500)), "receipt 1");
    gets!(unread.send(keyed(501)), "idempotency_conflict");
    gets!(unread.send(payment("adjust", 1, 500).with_key("invoice 7")), "idempotency_conflict");
    gets!(Model(world.gate.ungrounded(scope("alice").tenant("other"))).send(keyed(9)), "receipt 2");
    assert_ne!(world.bank.keys()[0], world.bank.keys()[1]);
    assert_eq!(world.bank.effects(), [500, 9]);
}

async fn a_host_key_is_free_again_after_a_failure(world: World) {
    let model = world.model("alice").await;
    world.bank.will(Next::Fail("no funds"));
    gets!(model.send(payment("wire", 1, 500).with_key("k")), "Error: no funds");
    gets!(model.send(payment("wire", 1, 500).with_key("k")), "receipt 1");
    assert_eq!(world.bank.keys()[0], world.bank.keys()[1]);
}

async fn a_host_key_stays_with_an_unknown_write(world: World) {
    let model = world.model("alice").await;
    world.bank.will(Next::CommitAndHang);
    gets!(model.send(payment("overdraft", 1, 500).with_key("k")), "outcome_unknown");
    gets!(model.send(payment("overdraft", 2, 500).with_key("k")), "idempotency_conflict");
    world.pass_grace();
    model.read(1).await;
    gets!(model.send(payment("overdraft", 1, 500).with_key("k")), "outcome_unknown");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_new_host_key_is_a_new_request(world: World) {
    let model = world.model("alice").await;
    let keyed = |key| payment("charge", 1, 500).with_key(key);
    world.bank.will(Next::CommitAndHang);
    gets!(model.send(keyed("march")), "outcome_unknown");
    gets!(model.send(keyed("april")), "stale_read");
    model.read(1).await;
    gets!(model.send(keyed("april")), "receipt 2");
    gets!(model.send(keyed("march")), "receipt 1");
    assert_eq!(world.bank.effects(), [500, 500]);
}

async fn calls_that_race_on_one_host_key_have_one_effect(world: World) {
    let (here, there) = (world.model("alice").await, world.restart().await.model("alice").await);
    let keyed = || payment("adjust", 1, 500).with_key("k");
    tokio::join!(async { gets!(here.send(keyed()), "receipt 1") }, async {
        gets!(there.send(keyed()), "receipt 1")
    });
    assert_eq!(world.bank.effects(), [500]);
}
