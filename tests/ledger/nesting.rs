//! Tools that call tools, and plain functions among async ones.

use anyhow::Result;
use readfirst::{Gate, Trace, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{self, BOTH, Desk, Versions, editor, open_with, rival};
use crate::support::{call, code, codes, play};

/// Patches its own resource twice at once, through the gate.
#[tool(kind = "write", resource = "doc:{id}", requires = "edit")]
async fn stamp(#[state] desk: &Desk, id: &str) -> Result<()> {
    tokio::try_join!(desk::patch(desk, id, "1"), desk::patch(desk, id, "2")).map(drop)
}

#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn read_then_patch(#[state] desk: &Desk, id: &str) -> Result<()> {
    desk::read(desk, id).await?;
    desk::patch(desk, id, "!").await
}

#[tool(kind = "read")]
async fn length(#[state] desk: &Desk, id: &str) -> Result<usize> {
    Ok(desk::read(desk, id).await?.unwrap_or_default().len())
}

/// Hands its own resource to a sub-agent, and returns that agent's verdicts.
#[tool(kind = "write", resource = "doc:{id}", needs = "nothing", requires = "edit")]
async fn delegate(id: &str) -> Result<String> {
    let child = Trace::current().unwrap().child(editor());
    let mut verdicts = codes(&child, [patch(id, "?"), read(id)]).await;
    verdicts.push(code(&child, patch(id, "!")).await);
    Ok(verdicts.join(" "))
}

#[tool(kind = "write", resource = "doc:{id}", needs = "nothing", requires = "edit")]
fn tick(#[state] desk: &Desk, id: &str) -> Result<()> {
    let text = desk.text(id);
    std::thread::yield_now();
    desk.set(id, &(text + "."));
    Ok(())
}

#[tool(kind = "write", resource = "doc:{id}", needs = "nothing", requires = "edit")]
fn tick_from_sync(#[state] desk: &Desk, id: &str) -> Result<()> {
    tick(desk, id)
}

#[tool(kind = "write", resource = "doc:{id}", needs = "nothing", requires = "edit")]
async fn tick_from_async(#[state] desk: &Desk, id: &str) -> Result<()> {
    tick(desk, id)
}

fn open(versions: Versions) -> (Desk, Trace) {
    let tools = tools![stamp, read_then_patch, length, delegate, tick, tick_from_sync, tick_from_async];
    open_with(versions, |gate| gate.tools(tools))
}

fn on_a(tool: &str) -> readfirst::ToolCall {
    call(tool, json!({"id": "A"}))
}

#[tokio::test]
async fn inner_writes_borrow_the_callers_lock_and_read_and_take_turns() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        assert_eq!(code(&trace, on_a("stamp")).await, "not_read");
        play(&trace, [read("A"), on_a("stamp"), patch("A", "3")]).await;
        assert_eq!(desk.text("A"), "a1\na2123");
    }
}

#[tokio::test]
async fn an_inner_read_grounds_that_body_and_nothing_else() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [on_a("length"), on_a("read_then_patch")]).await;
        assert_eq!(code(&trace, patch("A", "?")).await, "not_read");
        play(&trace, [read("A"), on_a("read_then_patch")]).await;
        assert_eq!(code(&trace, patch("A", "?")).await, "stale_read");
        assert_eq!(desk.text("A"), "a1\na2!!");
    }
}

#[tokio::test]
async fn a_sub_agent_inside_a_write_borrows_its_lock_and_not_its_read() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A")]).await;
        assert!(trace.dispatch([on_a("delegate")]).await[0].text().contains("not_read ok ok"));
        assert_eq!(desk.text("A"), "a1\na2!");
    }
}

async fn sync_and_async_tools_share_a_resource() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        let tools = ["touch", "tick", "tick_from_sync", "tick_from_async"];
        let work = |worker: usize| {
            let trace = rival(&trace);
            tokio::spawn(async move {
                play(&trace, tools.into_iter().cycle().skip(worker).take(20).map(on_a)).await
            })
        };
        for worker in (0..8).map(work).collect::<Vec<_>>() {
            worker.await.unwrap();
        }
        assert_eq!(desk.text("A").matches('.').count(), 160);
    }
}

#[tokio::test]
async fn sync_and_async_tools_share_a_resource_on_one_thread() {
    sync_and_async_tools_share_a_resource().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sync_and_async_tools_share_a_resource_on_two_threads() {
    sync_and_async_tools_share_a_resource().await;
}

fn tick_often(gate: &Gate, desk: &Desk) {
    gate.trace(editor()).run_sync(|| (0..300).try_for_each(|_| tick_from_sync(desk, "A"))).unwrap();
}

#[tokio::test]
async fn plain_calls_need_no_runtime_and_do_not_hang_inside_one() {
    let (desk, trace) = open(Versions::ByContent);
    std::thread::scope(|threads| {
        threads.spawn(|| tick_often(trace.gate(), &desk));
        tick_often(trace.gate(), &desk);
    });
    assert_eq!(desk.text("A").matches('.').count(), 600);
}
