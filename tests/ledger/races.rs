//! Writes that meet.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use readfirst::{ToolCall, Trace, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{BOTH, Desk, Versions, editor, open, open_with, rival};
use crate::support::{call, code, codes, one, play, rows, step_until};

#[tokio::test]
async fn two_patches_in_one_turn_both_land_in_order() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A")]).await;
        let replies = trace.dispatch([patch("A", "x"), read("A"), patch("A", "y")]).await;
        assert!(replies[1].text().contains("a2x") && !replies[1].text().contains('y'));
        assert_eq!(desk.text("A"), "a1\na2xy");
    }
}

/// Makes the calls at once, each in a task of its own.
async fn race(calls: [(&Trace, ToolCall); 2]) -> [&'static str; 2] {
    let [first, second] = calls.map(|(trace, call)| {
        let trace = trace.clone();
        tokio::spawn(async move { code(&trace, call).await })
    });
    [first.await.unwrap(), second.await.unwrap()]
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_two_replacements_or_creations_at_once_one_runs() {
    for versions in BOTH {
        for id in ["A", "C"].repeat(50) {
            let (desk, first) = open(versions);
            let second = rival(&first);
            play(&first, [read(id)]).await;
            play(&second, [read(id)]).await;
            let verdicts = race([(&first, replace(id, "1")), (&second, replace(id, "2"))]).await;
            assert_eq!(
                verdicts,
                if desk.text(id) == "1" { ["ok", "stale_read"] } else { ["stale_read", "ok"] }
            );
        }
    }
}

#[tokio::test]
async fn two_gates_on_one_store_give_the_verdicts_of_two_traces() {
    let (desk, store) = (Desk::new(), readfirst::Memory::new());
    let [first, second] =
        [(); 2].map(|()| desk.builder_on(store.clone(), Versions::None).build().unwrap().trace(editor()));
    play(&first, [read("A")]).await;
    play(&second, [read("A")]).await;
    assert_eq!(race([(&first, replace("A", "1")), (&second, replace("A", "2"))]).await, ["ok", "stale_read"]);
    assert_eq!(desk.text("A"), "1");
}

#[tool(kind = "write", resource = ["doc:{first}", "doc:{second}"], needs = "nothing", requires = "edit")]
async fn mark_both(#[state] desk: &Desk, first: &str, second: &str) -> Result<()> {
    for id in [first, second] {
        desk.save(id, &(desk.fetch(id).await? + "!")).await;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn writes_that_name_two_resources_in_opposite_orders_do_not_deadlock() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.tools(tools![mark_both]));
    let both = |first, second| call("mark_both", json!({"first": first, "second": second}));
    for _ in 0..200 {
        assert_eq!(race([(&trace, both("A", "B")), (&rival(&trace), both("B", "A"))]).await, ["ok", "ok"]);
    }
    assert_eq!(["A", "B"].map(|id| desk.text(id).matches('!').count()), [400, 400]);
}

#[tokio::test]
async fn a_write_that_is_stuck_makes_others_give_up_and_blocks_no_read() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.lock_wait(Duration::from_millis(5)));
    let mut stuck = pin!(code(&trace, touch("A")));
    step_until(stuck.as_mut(), || desk.fetches() == 1);
    let other = rival(&trace);
    assert_eq!(codes(&other, [touch("A"), read("A"), touch("B")]).await, ["resource_busy", "ok", "ok"]);
    assert_eq!([stuck.await, code(&other, touch("A")).await], ["ok", "ok"]);
    assert_eq!(desk.text("A"), "a1\na2..");
}

#[tokio::test]
async fn tenants_neither_see_outdate_nor_block_each_other() {
    let (_, trace) = open(Versions::None);
    let (ours, theirs) = (Desk::new(), Desk::new());
    let acme = trace.gate().trace(editor().tenant("acme")).with_state(ours.clone());
    let zenith = trace.gate().trace(editor().tenant("zenith")).with_state(theirs.clone());
    play(&acme, [read("A")]).await;
    assert_eq!(code(&zenith, patch("A", "z")).await, "not_read");
    play(&zenith, [read("A")]).await;

    let mut running = pin!(code(&acme, patch("A", "a").with_key("k")));
    step_until(running.as_mut(), || ours.fetches() == 2);
    play(&zenith, [patch("A", "z").with_key("k")]).await;
    assert_eq!(running.await, "ok");
    play(&zenith, [patch("A", "z")]).await;
    play(&acme, [patch("A", "a")]).await;

    assert_eq!([ours.text("A"), theirs.text("A")], ["a1\na2aa", "a1\na2zz"]);
    let keyed: Vec<_> = rows(&acme).await.into_iter().filter(|row| row.once.is_some()).collect();
    assert!(keyed.len() == 2 && keyed[0].key != keyed[1].key);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn sixty_four_traces_counting_together_lose_no_update() {
    const COUNTERS: [&str; 4] = ["W", "X", "Y", "Z"];
    const ROUNDS: usize = 4;
    for versions in BOTH {
        let (desk, trace) = open(versions);
        COUNTERS.iter().for_each(|id| desk.set(id, "0"));
        let count = |worker: usize| {
            let trace = rival(&trace);
            tokio::spawn(async move {
                let mut refused = 0;
                for id in COUNTERS.into_iter().cycle().skip(worker).take(ROUNDS) {
                    loop {
                        let seen: u64 = one(&trace, read(id)).await.text().trim_matches('"').parse().unwrap();
                        match code(&trace, replace(id, &(seen + 1).to_string())).await {
                            "ok" => break,
                            "stale_read" => refused += 1,
                            other => panic!("{other}"),
                        }
                    }
                }
                refused
            })
        };
        let mut refused = 0;
        for worker in (0..64).map(count).collect::<Vec<_>>() {
            refused += worker.await.unwrap();
        }
        assert!(refused > 0, "the traces never met");
        assert_eq!(COUNTERS.map(|id| desk.text(id)), [(); 4].map(|()| (64 * ROUNDS / 4).to_string()));
    }
}
