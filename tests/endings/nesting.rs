//! A write whose body calls another write.

use readfirst::audit::Status::{Failed, Succeeded, Unknown};
use serde_json::json;

use crate::bank::Next;
use crate::world::{World, gets};

on_every_store![
    an_outer_failure_after_an_inner_effect_is_unknown,
    an_inner_unknown_makes_the_outer_write_unknown,
    an_inner_failure_leaves_the_outer_write_free_to_be_tried_again,
    an_inner_write_to_the_callers_resource_leaves_its_view_current,
];

async fn an_outer_failure_after_an_inner_effect_is_unknown(world: World) {
    let model = world.model("alice").await;
    world.bank.proceed.notify_one();
    [Next::Pause, Next::Fail("no funds")].into_iter().for_each(|next| world.bank.will(next));
    for _ in 0..2 {
        gets!(model.call("with_fee", json!({"id": 1, "payer": 2, "cents": 500})), "outcome_unknown");
    }
    assert_eq!(
        (world.statuses("with_fee").await[0], world.statuses("wire").await),
        (Unknown, vec![Succeeded])
    );
    assert_eq!(world.bank.effects(), [1]);
}

async fn an_inner_unknown_makes_the_outer_write_unknown(world: World) {
    let model = world.model("alice").await;
    world.bank.will(Next::CommitAndHang);
    gets!(model.call("with_fee", json!({"id": 1, "payer": 2, "cents": 500})), "outcome_unknown");
    assert_eq!([world.statuses("with_fee").await, world.statuses("wire").await], [[Unknown]; 2]);

    // Being turned away by that hold is a plain failure: nothing ran.
    model.read(3).await;
    assert!(model.call("with_fee", json!({"id": 3, "payer": 2, "cents": 500})).await.is_error());
    assert_eq!(world.statuses("with_fee").await, [Unknown, Failed]);
    assert_eq!(world.bank.effects(), [1]);
}

async fn an_inner_failure_leaves_the_outer_write_free_to_be_tried_again(world: World) {
    let model = world.model("alice").await;
    let arguments = json!({"id": 1, "payer": 2, "cents": 500});
    world.bank.will(Next::Fail("no funds"));
    gets!(model.call("with_fee", arguments.clone()), "Error: no funds");
    gets!(model.call("with_fee", arguments), "receipt 2");
    assert_eq!(world.bank.effects(), [1, 500]);
}

async fn an_inner_write_to_the_callers_resource_leaves_its_view_current(world: World) {
    let model = world.model("alice").await;
    gets!(model.call("with_fee", json!({"id": 1, "payer": 1, "cents": 500})), "receipt 2");
    gets!(model.pay("wire", 1, 9), "receipt 3");
    assert_eq!(world.bank.effects(), [1, 500, 9]);
}
