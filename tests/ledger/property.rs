//! Generated conversations, with every verdict compared to the one that `model` gives.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use readfirst::{Reply, ToolCall, Trace};

use crate::desk::{Desk, Versions, calls, editor, open_with, rival};
use crate::model::{Act, DOCUMENTS, Document, Mind, World};
use crate::support::{seeded, unheard, verdict};

const IDS: [&str; DOCUMENTS] = ["A", "B", "C"];
const TRACES: usize = 3;

#[derive(Debug, Clone)]
enum Event {
    Turn(Vec<Act>),
    /// A turn of reads whose caller goes away.
    Unheard(Vec<Act>),
    /// A write, tried again after each remedy that it is offered.
    Insist(Act),
    Observe(usize),
    Forget(usize),
    ForgetAll,
    /// The trace gives way to a resumed snapshot of this one, which may be itself.
    Resume(usize),
    BecomeChild,
    /// Not through the gate: new text, or none.
    Outside(usize, bool),
}

fn events() -> impl Strategy<Value = Vec<(usize, Event)>> {
    let id = || 0..DOCUMENTS;
    let read = || {
        prop_oneof![id().prop_map(Act::Read), (id(), 0..2_usize).prop_map(|(id, line)| Act::Page(id, line))]
    };
    let write = || {
        prop_oneof![
            3 => id().prop_map(Act::Replace),
            3 => id().prop_map(Act::Patch),
            1 => id().prop_map(Act::Touch),
            1 => id().prop_map(Act::Discard),
            2 => (id(), 1..DOCUMENTS).prop_map(|(from, offset)| Act::Copy(from, (from + offset) % DOCUMENTS)),
        ]
    };
    let event = prop_oneof![
        20 => prop::collection::vec(prop_oneof![read(), write()], 1..5).prop_map(Event::Turn),
        2 => prop::collection::vec(read(), 1..4).prop_map(Event::Unheard),
        3 => write().prop_map(Event::Insist),
        1 => id().prop_map(Event::Observe),
        1 => id().prop_map(Event::Forget),
        1 => Just(Event::ForgetAll),
        2 => (0..TRACES).prop_map(Event::Resume),
        1 => Just(Event::BecomeChild),
        2 => (id(), prop::bool::weighted(0.8)).prop_map(|(id, exists)| Event::Outside(id, exists)),
    ];
    // One trace does most, so that it gets far before the others spoil its reads.
    prop::collection::vec((prop_oneof![Just(0), 0..TRACES], event), 1..50)
}

fn call(act: Act, text: &str) -> ToolCall {
    match act {
        Act::Read(id) => calls::read(IDS[id]),
        Act::Page(id, line) => calls::page(IDS[id], line..line + 1),
        Act::Replace(id) => calls::replace(IDS[id], &format!("{text}\n{text}")),
        Act::Patch(id) => calls::patch(IDS[id], text),
        Act::Touch(id) => calls::touch(IDS[id]),
        Act::Discard(id) => calls::discard(IDS[id]),
        Act::Copy(from, to) => calls::copy(IDS[from], IDS[to]),
    }
}

struct Run {
    desk: Desk,
    traces: [Trace; TRACES],
    world: World,
    minds: [Mind; TRACES],
    /// Whether the ledger is too small for every document, so that it may refuse more.
    evicts: bool,
    texts: u32,
    verdicts: BTreeSet<&'static str>,
}

impl Run {
    fn new(versions: Versions, capacity: usize) -> Self {
        let (desk, trace) = open_with(versions, |gate| gate.ledger_capacity(capacity));
        let documents = IDS.map(|id| Document { text: desk.get(id), writes: 0 });
        Self {
            desk,
            traces: std::array::from_fn(|_| rival(&trace)),
            world: World { documents, versioned: versions == Versions::ByContent },
            minds: Default::default(),
            evicts: capacity < DOCUMENTS,
            texts: 0,
            verdicts: BTreeSet::new(),
        }
    }

    fn new_text(&mut self) -> String {
        self.texts += 1;
        format!("<{}>", self.texts)
    }

    async fn take(&mut self, who: usize, event: Event) {
        let trace = self.traces[who].clone();
        match event {
            Event::Turn(acts) => drop(self.turn(who, &acts).await),
            Event::Unheard(acts) => unheard(&trace, acts.into_iter().map(|act| call(act, ""))),
            Event::Insist(act) => self.insist(who, act).await,
            Event::Observe(id) => {
                let absent = self.desk.get(IDS[id]).is_none();
                let observed = trace.observe_with(|seen| {
                    let sighting = seen.record(format!("doc:{}", IDS[id]));
                    if absent {
                        sighting.absent();
                    }
                });
                observed.await.unwrap();
                self.world.run(&mut self.minds[who], Act::Read(id), "");
                self.minds[who].end_turn();
            }
            Event::Forget(id) => {
                trace.forget(format!("doc:{}", IDS[id])).await.unwrap();
                self.minds[who].forget(id);
            }
            Event::ForgetAll => {
                trace.forget_all();
                self.minds[who] = Mind::default();
            }
            Event::Resume(from) => {
                self.traces[who] = trace.gate().resume(&self.traces[from].snapshot(), editor()).unwrap();
                self.minds[who] = self.minds[from].clone();
            }
            Event::BecomeChild => {
                (self.traces[who], self.minds[who]) = (trace.child(editor()), Mind::default())
            }
            Event::Outside(id, exists) if self.world.versioned => {
                let text = exists.then(|| self.new_text() + "\noutside");
                text.as_ref().map_or_else(|| self.desk.remove(IDS[id]), |text| self.desk.set(IDS[id], text));
                self.world.documents[id].text = text;
            }
            Event::Outside(..) => {}
        }
    }

    async fn turn(&mut self, who: usize, acts: &[Act]) -> Vec<Reply> {
        let acts: Vec<_> = acts.iter().map(|act| (*act, self.new_text())).collect();
        let replies = self.traces[who].dispatch(acts.iter().map(|(act, text)| call(*act, text))).await;
        for ((act, text), reply) in acts.iter().zip(&replies) {
            let deserved = self.world.refusal(&self.minds[who], *act);
            let given = reply.refusal().map(|refusal| refusal.code());
            match (deserved, given) {
                (Some(_), None) => panic!("no write runs on unseen state: {act:?} deserved {deserved:?}"),
                (None, None) => {
                    assert_eq!(self.world.run(&mut self.minds[who], *act, text), !reply.is_error())
                }
                (_, Some(_)) if self.evicts => {}
                (None, Some(_)) => {
                    panic!("no grounded, permitted write is refused: {act:?}: {}", reply.text())
                }
                (Some(_), Some(_)) => assert_eq!(given, deserved, "a refusal gives the true cause: {act:?}"),
            }
            self.verdicts.insert(verdict(reply));
        }
        self.minds[who].end_turn();
        let expected = self.world.documents.clone().map(|document| document.text);
        assert_eq!(IDS.map(|id| self.desk.get(id)), expected, "a write has an effect only if it ran");
        replies
    }

    /// A write has at most two resources, and one remedy for each must be enough.
    async fn insist(&mut self, who: usize, act: Act) {
        let mut followed = Vec::new();
        while let Some(refusal) = self.turn(who, &[act]).await[0].refusal() {
            let Some(remedy) = refusal.remedy() else {
                return assert_eq!(refusal.code(), "partial_read", "a remedy is offered: {refusal}");
            };
            if followed.contains(remedy) {
                return assert!(self.evicts, "a remedy makes progress: {refusal}");
            }
            let id = IDS.iter().position(|id| *remedy == calls::read(id)).unwrap();
            self.turn(who, &[Act::Read(id)]).await;
            followed.push(remedy.clone());
        }
    }
}

fn compare(versions: Versions, capacity: usize) {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let verdicts = std::cell::RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(seeded(cases)).run(&events(), |events| {
        let mut run = Run::new(versions, capacity);
        events.into_iter().for_each(|(who, event)| runtime.block_on(run.take(who, event)));
        verdicts.borrow_mut().extend(run.verdicts);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let every = ["error", "not_read", "ok", "partial_read", "read_in_same_turn", "stale_read"];
    assert_eq!(verdicts.into_inner(), every.into());
}

#[test]
fn the_gate_agrees_with_the_model_given_versions() {
    compare(Versions::ByContent, 100);
}

#[test]
fn the_gate_agrees_with_the_model_given_none() {
    compare(Versions::None, 100);
}

#[test]
fn eviction_lets_no_write_run_on_unseen_state() {
    compare(Versions::None, 2);
}
