//! The edges of the ledger's arithmetic, which a whole conversation seldom lands on.

use std::sync::Arc;

use super::history::EarlierCall;
use super::*;
use crate::data::declaration::Kind;
use crate::data::seen::Extent;

fn id(number: u128) -> Id {
    number.into()
}

fn doc() -> Resource {
    "doc:a".into()
}

fn page(start: u64, total: u64) -> Extent {
    Extent::Page { start, end: start + 1, total, lines: true }
}

/// What call `number` showed, stamped and timed with that number.
fn view(number: u64, extent: Extent) -> View {
    let (call, read_at) = (id(number.into()), Timestamp::from_micros(number));
    let part = Part { call, extent, read_at, by_host: false, joint: false, tool: Some(0) };
    View { stamp: number, ..View::new(part, Seq(0), None) }
}

fn call(number: u128, result: &str, shows: &[&str]) -> EarlierCall {
    EarlierCall {
        id: id(number),
        tool: "get".into(),
        kind: Kind::Read,
        arguments: "{}".into(),
        result: result.into(),
        values: shows.iter().map(|name| ((*name).into(), None)).collect(),
        aliases: Vec::new(),
    }
}

#[test]
fn what_arrives_during_a_turn_counts_from_the_next() {
    let mut ledger = Ledger::new(8);
    ledger.show(doc(), view(5, Extent::Full), false);
    ledger.note_success(&"get".into(), 5);
    ledger.history.push(Arc::new(call(5, "1", &[])), 5);
    let counts = |ledger: &Ledger, turn| {
        [
            ledger.knowledge(&doc(), turn).view.is_some(),
            ledger.has_succeeded("get", turn),
            ledger.history.shown(turn).next().is_some(),
            ledger.history.calls(turn).next().is_some(),
        ]
    };
    assert_eq!([counts(&ledger, 5), counts(&ledger, 6)], [[false; 4], [true; 4]]);
    ledger.show(doc(), view(9, Extent::Full), false);
    assert_eq!([counts(&ledger, 5), counts(&ledger, 6)], [[false; 4], [true; 4]]);
}

#[test]
fn a_write_keeps_the_view_that_its_turn_still_rests_on() {
    let mut ledger = Ledger::new(8);
    ledger.show(doc(), view(1, Extent::Full), false);
    ledger.show_in(5, doc(), view(5, Extent::Full), false);
    ledger.move_forward(&doc(), 5, id(5), Seq(7), None);
    assert_eq!(ledger.knowledge(&doc(), 5).view.unwrap().at, Some(Seq(7)));
}

#[test]
fn redating_keeps_what_was_read_from_that_moment_on() {
    let mut ledger = Ledger::new(8);
    (1..=3).for_each(|number| ledger.show(doc(), view(number, page(number - 1, 3)), true));
    ledger.redate(&doc(), Timestamp::from_micros(2), Seq(1));
    assert_eq!(ledger.latest(&doc()).unwrap().missing().unwrap(), "lines 1–1 of 3");
}

#[test]
fn abandoning_calls_takes_back_only_their_own_successes() {
    let mut ledger = Ledger::new(8);
    for (tool, stamp) in [("before", 4), ("first", 5), ("second", 6)] {
        ledger.note_success(&tool.into(), stamp);
    }
    ledger.abandon(id(5)..=id(6), 5);
    assert_eq!(["before", "first", "second"].map(|tool| ledger.has_succeeded(tool, 9)), [true, false, false]);
}

#[test]
fn abandoned_calls_are_told_apart_up_to_a_limit_and_never_forgotten() {
    let mut ledger = Ledger::new(8);
    for number in (1..=ABANDONED as u128 + 2).map(|n| 2 * n) {
        assert_eq!(ledger.is_abandoned(id(3)), number > 2 * ABANDONED as u128 + 2);
        ledger.abandon(id(number)..=id(number), 0);
    }
    assert!(ledger.is_abandoned(id(2)) && ledger.abandoned.len() == ABANDONED);
}

#[test]
fn only_the_latest_fruitless_reads_are_remembered() {
    let mut ledger = Ledger::new(8);
    (0..=FRUITLESS).for_each(|tool| ledger.note_fruitless(&doc(), tool));
    assert_eq!([0, 1].map(|tool| ledger.was_fruitless(&doc(), tool)), [false, true]);
}

#[test]
fn pages_add_up_only_if_nothing_tells_their_states_apart() {
    let first = || view(1, page(0, 2));
    for (earlier, adds) in [
        (first(), true),
        (view(1, page(0, 3)), false),
        (View { version: Some(Version::new(1)), ..first() }, false),
        (View { superseded: true, ..first() }, false),
    ] {
        let mut second = view(2, page(1, 2));
        second.add(&earlier);
        assert_eq!(second.parts.len() == 2, adds, "{earlier:?}");
    }
}

#[test]
fn repeats_of_a_page_are_dropped_and_the_other_parts_kept() {
    let mut ledger = Ledger::new(8);
    let mut by_another_tool = view(2, page(1, 3));
    by_another_tool.parts[0].tool = Some(1);
    ledger.show(doc(), view(1, page(0, 3)), true);
    ledger.show(doc(), by_another_tool, true);
    (3..500).for_each(|number| ledger.show(doc(), view(number, page(1, 3)), true));
    let parts = &ledger.latest(&doc()).unwrap().parts;
    assert!(parts.len() <= 64);
    assert_eq!([parts[0].call, parts[1].call], [id(1), id(2)]);
}

#[test]
fn a_view_starts_again_once_it_has_too_many_parts() {
    let mut full = view(0, page(0, 10_000));
    full.parts = (0..4096).map(|number| view(number, page(number, 10_000)).parts.remove(0)).collect();
    let mut next = view(4096, page(4096, 10_000));
    next.add(&full);
    assert_eq!(next.parts.len(), 1);
}

#[test]
fn what_is_missing_depends_on_why() {
    let missing = |extent| view(1, extent).missing().unwrap();
    assert_eq!(missing(Extent::Redacted), "what was withheld from the result");
    assert_eq!(missing(Extent::Part), "the rest of it");
}

#[test]
fn a_retracted_value_does_not_come_back_from_behind_a_newer_one() {
    let mut history = History::default();
    history.push(Arc::new(call(1, "1", &["doc:a", "doc:b"])), 1);
    history.retract([&doc()]);
    assert!(!history.has_value(&doc()));
    history.push(Arc::new(call(5, "2", &["doc:a"])), 5);
    assert!(history.showing(&doc(), 5).is_none() && history.showing(&"doc:b".into(), 5).is_some());
}

#[test]
fn recalling_a_result_brings_back_its_text_and_never_its_values() {
    let mut history = History::default();
    history.push(Arc::new(call(1, "1", &[])), 1);
    history.push(Arc::new(call(2, "2", &["doc:a"])), 2);
    history.forget(|_| true);
    (1..=2).for_each(|number| history.recall(call(number, "again", &[]), 3));
    assert_eq!(history.shown(9).map(|call| call.id).collect::<Vec<_>>(), [id(1)]);
}

#[test]
fn history_holds_64_mib_to_the_byte() {
    let mut history = History::default();
    let mut valued = call(1, "1", &["doc:a", "doc:b"]);
    valued.values[1].1 = Some("123".into());
    history.push(Arc::new(valued), 1);
    history.retract([&doc()]);
    let (each, first) = (512 + "{}".len(), "1".len() + 64 + "123".len());
    let with = |bytes| {
        let mut history = history.clone();
        history.push(Arc::new(call(2, &"x".repeat(bytes), &[])), 2);
        history.truncated
    };
    let room = (64 << 20) - 2 * each - first;
    assert_eq!([with(room), with(room + 1)], [false, true]);
}

#[test]
fn a_citation_may_come_from_a_key_inside_a_list() {
    let (call, mut texts) =
        (EarlierCall { kind: Kind::Write, ..call(1, r#"[{"A1":"a\nb"}]"#, &[]) }, Vec::new());
    call.texts(&mut |text| texts.push(text.to_owned()));
    assert_eq!((texts, call.kind()), (vec!["a\nb".into(), "A1".into()], Kind::Write));
}

#[test]
fn a_history_that_has_lost_results_still_says_so_after_a_resume() {
    let mut history = History::default();
    history.truncated = true;
    assert!(history.saved(|_| true, |json| json).restored().truncated);
}
