//! A caller that goes away, at each await point in turn.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use readfirst::audit::{Finding, Query, Record, Row, Status, Timestamp};
use readfirst::plan::{Plan, PlanQuery};
use readfirst::store::{Answer, Event, Identity, Seq, Standing, Store};
use readfirst::{Id, Memory, Resource, Trace};

use crate::desk::calls::*;
use crate::desk::{self, BOTH, Desk, Versions, editor, open, rival};
use crate::support::{code, codes, pause, play, rows, step, step_until, unheard};

/// Does its work at once and answers after an await point, as a database does.
struct Distant(Memory);

macro_rules! answer_later {
    ($($method:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        fn $method(&self, $($name: $type),*) -> Answer<$answer> {
            let answer = self.0.$method($($name),*);
            Answer::later(async {
                pause().await;
                answer.await
            })
        }
    )*};
}

impl Store for Distant {
    fn identity(&self) -> Identity {
        self.0.identity()
    }

    fn log(&self, row: Row) {
        self.0.log(row);
    }

    answer_later! {
        clock() -> Seq;
        written(tenant: &str, resources: &[Resource]) -> Vec<Seq>;
        begin(record: &Arc<Record>, passes: &[Id]) -> Standing;
        probe(record: &Arc<Record>, passes: &[Id]) -> Standing;
        amend(record: &Arc<Record>, event: Event) -> Option<Seq>;
        rows(query: &Query) -> Vec<Row>;
        prune(before: Timestamp) -> u64;
        flush() -> ();
        add_plan(plan: Plan, sealed: String) -> Plan;
        replace_plan(plan: Plan) -> bool;
        sealed(plan: Id) -> Option<String>;
        plans(query: &PlanQuery) -> Vec<Plan>;
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Direct,
    Dispatched,
    Streamed,
}

type Work<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// Each way of calling, with and without versions.
fn cases() -> impl Iterator<Item = (Way, Versions)> {
    [Way::Direct, Way::Dispatched, Way::Streamed]
        .into_iter()
        .flat_map(|way| BOTH.map(|versions| (way, versions)))
}

fn distant(versions: Versions) -> (Desk, Trace) {
    let desk = Desk::new();
    let gate = desk.builder_on(Distant(Memory::new()), versions).grace(Duration::ZERO).build().unwrap();
    (desk, gate.trace(editor()))
}

fn start<'a>(trace: &'a Trace, way: Way, call: readfirst::ToolCall, direct: impl Future + 'a) -> Work<'a> {
    Box::pin(async move {
        match way {
            Way::Direct => drop(trace.run(direct).await),
            Way::Dispatched => drop(trace.dispatch([call]).await),
            Way::Streamed => drop(trace.turn().dispatch(call).await),
        }
    })
}

/// Drops `work` at its `point`th await. False if it ended before that.
fn cancel_at(point: usize, mut work: Work<'_>) -> bool {
    (0..point).all(|_| step(work.as_mut()).is_pending())
}

/// The status of the one row of `tool`, once nothing is running in the background.
async fn status(trace: &Trace, tool: &str) -> Status {
    trace.gate().shutdown().await.unwrap();
    let statuses: Vec<_> =
        rows(trace).await.iter().filter(|row| row.tool == tool).map(|row| row.status).collect();
    assert_eq!(statuses.len(), 1, "{statuses:?}");
    statuses[0]
}

#[tokio::test]
async fn a_cancelled_read_leaves_a_row_and_grounds_nothing() {
    for (way, versions) in cases() {
        for point in 1.. {
            let (desk, trace) = distant(versions);
            if !cancel_at(point, start(&trace, way, page("A", 0..1), desk::page(&desk, "A", 0, 1))) {
                assert!(point > 3, "the store, the body and the store again");
                play(&trace, [patch("A", "!")]).await;
                break;
            }
            let outcome = (status(&trace, "page").await, code(&trace, patch("A", "!")).await);
            assert_eq!(outcome, (Status::Failed, "not_read"), "{way:?} {versions:?} {point}");
        }
    }
}

#[tokio::test]
async fn a_cancelled_write_is_on_record_as_what_it_was_and_frees_its_lock() {
    for (way, versions) in cases() {
        let mut unknown = 0;
        for point in 1.. {
            let (desk, trace) = distant(versions);
            play(&trace, [read("A")]).await;
            if !cancel_at(point, start(&trace, way, patch("A", "!"), desk::patch(&desk, "A", "!"))) {
                assert!(point > 5, "beginning, three in the body, and ending");
                break;
            }
            let case = format!("{way:?} {versions:?} {point}");
            let status = status(&trace, "patch").await;
            let (entered, happened) = (desk.fetches() == 2, desk.text("A").ends_with('!'));
            match status {
                Status::Succeeded => assert!(happened, "{case}"),
                Status::Failed | Status::Refused => assert!(!entered, "{case}"),
                Status::Unknown => {
                    unknown += 1;
                    assert_eq!(code(&rival(&trace), touch("A")).await, "outcome_unknown", "{case}");
                    let finding = if happened { Finding::Happened(().into()) } else { Finding::DidNotHappen };
                    let call = trace.gate().unsettled().await.unwrap()[0].id;
                    trace.gate().settle(call, finding, "operator").await.unwrap();
                }
                other => panic!("{case}: {other}"),
            }
            let expected = if happened { "stale_read" } else { "ok" };
            assert_eq!(code(&trace, replace("A", "next")).await, expected, "{case}");
            play(&rival(&trace), [read("A"), replace("A", "last")]).await;
        }
        // Only a body that was stopped at one of its own three await points leaves any doubt.
        assert_eq!(unknown, if way == Way::Direct { 3 } else { 0 }, "{way:?} {versions:?}");
    }
}

#[tokio::test]
async fn a_write_cancelled_in_the_queue_never_runs_and_passes_the_lock_on() {
    for (way, versions) in cases() {
        for handed_the_lock in [false, true] {
            let (desk, trace) = distant(versions);
            let mut holder = pin!(code(&trace, touch("A")));
            step_until(holder.as_mut(), || desk.fetches() == 1);
            let other = rival(&trace);
            let mut queued = Some(start(&other, way, touch("A"), desk::touch(&desk, "A")));
            assert!(queued.as_mut().is_some_and(|queued| step(queued.as_mut()).is_pending()));
            queued.take_if(|_| !handed_the_lock);
            assert_eq!(holder.await, "ok");
            drop(queued);
            play(&trace, [touch("A")]).await;
            trace.gate().shutdown().await.unwrap();
            assert_eq!(desk.text("A"), "a1\na2..", "{way:?} {versions:?}");
        }
    }
}

#[tokio::test]
async fn wherever_a_turn_is_cancelled_the_model_has_seen_none_of_it() {
    for versions in BOTH {
        for point in 1.. {
            let (desk, trace) = distant(versions);
            play(&trace, [read("A")]).await;
            let turn =
                trace.dispatch([read("B"), patch("A", "1"), page("A", 0..1), read("A"), patch("A", "2")]);
            if !cancel_at(point, Box::pin(async { drop(turn.await) })) {
                assert_eq!(desk.text("A"), "a1\na212");
                break;
            }
            trace.gate().shutdown().await.unwrap();
            assert!(rows(&trace).await.iter().all(|row| !row.is_unsettled()));
            let expected = if desk.text("A") == "a1\na2" { "ok" } else { "stale_read" };
            let verdicts = codes(&trace, [replace("A", "x"), replace("B", "x")]).await;
            assert_eq!(verdicts, [expected, "not_read"], "{versions:?} {point}");
        }
    }
}

#[tokio::test]
async fn a_cancelled_turn_takes_nothing_from_earlier_ones() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        play(&trace, [read("A"), page("B", 0..1), page("B", 1..2)]).await;
        unheard(&trace, [read("A"), read("A"), page("B", 0..1)]);
        assert_eq!(codes(&trace, [replace("A", "x"), replace("B", "x")]).await, ["ok", "ok"]);
    }
}

#[tokio::test]
async fn a_page_does_not_hide_the_unheard_write_before_it() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A")]).await;
        unheard(&trace, [patch("A", "!"), page("A", 0..1)]);
        assert_eq!(code(&trace, replace("A", "x")).await, "stale_read");
        assert_eq!(desk.text("A"), "a1\na2!");
    }
}
