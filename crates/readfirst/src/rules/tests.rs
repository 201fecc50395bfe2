//! The rules on inputs made by hand.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::earlier::{Reckoning, reckon};
use super::{authority, targets};
use crate::arguments::recorded::Recorder;
use crate::data::declaration::{Declaration, Kind};
use crate::data::record::{Origin, Record};
use crate::data::resource::Needs;
use crate::data::row::{Finding, Row, Settlement, Status};
use crate::data::scope::Scope;
use crate::data::template::MAX_RESOURCES;
use crate::data::time::Timestamp;

fn write() -> Declaration {
    Declaration { kind: Kind::Write, ..Declaration::default() }
}

fn record(actor: &str, trace: u128, arguments: &str) -> Record {
    let (trace, actor) = (trace.into(), actor.into());
    let origin = Origin { trace, actor, tenant: "".into(), parent: None, ungrounded: false, plan: None };
    let record = Record::new(trace, Arc::new(origin), "charge".into(), 1, Timestamp::default());
    Record { arguments: arguments.into(), ..record }
}

/// Alice's charge of 1 in trace 1, settled at time zero and not yet collected.
fn settled(status: Status) -> Row {
    let settlement =
        Settlement { finding: Finding::DidNotHappen, by: "bob".into(), at: Timestamp::default() };
    let row = Row::attempting(Arc::new(record("alice", 1, "1")));
    Row { status, holding: true, settlement: Some(Box::new(settlement)), ..row }
}

#[test]
fn only_a_retry_takes_up_the_key_of_a_write_that_did_not_happen() {
    for (call, expected) in [
        (record("alice", 2, "1"), Reckoning::Resume { identical: true }),
        (record("alice", 1, "2"), Reckoning::Resume { identical: false }),
        (record("alice", 2, "2"), Reckoning::Awaited),
        (record("bob", 2, "1"), Reckoning::Awaited),
    ] {
        assert_eq!(reckon(&write(), &call, &settled(Status::Failed)), expected, "{call:?}");
    }
}

#[test]
fn a_retry_may_bring_a_key_that_its_first_attempt_lacked() {
    let keyed = Record { once: Some("!key:1".into()), ..record("alice", 1, "1") };
    assert_eq!(reckon(&write(), &keyed, &settled(Status::Succeeded)), Reckoning::SameResult);
}

#[test]
fn another_trace_has_an_hour_to_collect_an_answer() {
    let after = |seconds| {
        let call = Record {
            started: Timestamp::default() + Duration::from_secs(seconds),
            ..record("alice", 2, "1")
        };
        reckon(&write(), &call, &settled(Status::Succeeded))
    };
    assert_eq!([after(3599), after(3600)], [Reckoning::SameResult, Reckoning::Unrelated]);
}

#[test]
fn an_unknown_write_whose_hold_was_lifted_is_in_nobodys_way() {
    let lifted = Row { holding: false, settlement: None, ..settled(Status::Unknown) };
    assert_eq!(reckon(&write(), &record("alice", 1, "1"), &lifted), Reckoning::Unrelated);
}

#[test]
fn a_limit_is_exact_beyond_what_a_float_can_tell() {
    let tool = Declaration { limits: vec![("n".into(), "most".into())], ..write() };
    let (most, passes) = (1_u64 << 60, |scope: &Scope, n: u64| {
        let mut recorder = Recorder::new(0);
        recorder.field("n", &json!(n));
        authority::authorize(&tool, scope, &[], &recorder.finish().unwrap()).is_ok()
    });
    let scope = Scope::new("alice").limit("most", most);
    assert_eq!([passes(&scope, most), passes(&scope, most + 1)], [true, false]);
}

#[test]
fn a_resource_named_twice_gets_the_most_that_either_asks() {
    let named = |own, needs| targets::target(&write(), "doc:a".into(), own, Some(needs));
    let order = [Needs::Nothing, Needs::Part, Needs::FullOrAbsent, Needs::Full];
    for pair in order.windows(2) {
        for mut both in
            [[named(true, pair[0]), named(false, pair[1])], [named(false, pair[1]), named(true, pair[0])]]
                .map(targets::Targets::from_iter)
        {
            targets::merge(&mut both);
            assert_eq!(both[..], [named(true, pair[1])]);
        }
    }
}

#[test]
fn a_hook_cannot_name_the_gates_own_claims_or_too_many_resources() {
    let check = |key: &str, count| {
        let target = targets::target(&write(), key.into(), true, None);
        targets::check(&write(), &std::iter::repeat_n(target, count).collect()).is_ok()
    };
    assert!(check("doc:a", MAX_RESOURCES));
    assert!(!check("doc:a", MAX_RESOURCES + 1) && !check("!key:1", 1) && !check("", 1));
}

#[test]
fn null_passes_a_limit_only_where_the_argument_is_optional() {
    let passes = |required: &[&str]| {
        let schema = json!({"properties": {"n": {"type": ["number", "null"]}}, "required": required});
        let tool = Declaration { schema, limits: vec![("n".into(), "most".into())], ..write() };
        let mut recorder = Recorder::new(0);
        recorder.field("n", &());
        let scope = Scope::new("alice").limit("most", 1);
        authority::authorize(&tool, &scope, &[], &recorder.finish().unwrap()).is_ok()
    };
    assert_eq!([passes(&[]), passes(&["n"])], [true, false]);
}
