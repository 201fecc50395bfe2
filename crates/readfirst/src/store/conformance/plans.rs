//! Plans, and what is sealed with them.

use std::cmp::Reverse;

use serde_json::json;

use super::sample::{at, awkward_names, moved, plan, race, wait, write};
use super::{Check, named};
use crate::audit::Status;
use crate::data::plan::{Move, Plan, PlanQuery, PlanStatus, Step, StepOutcome};
use crate::store::Store;
use crate::{Id, Kind};

pub(super) const CHECKS: &[Check] = named![
    a_plan_comes_back_as_given,
    a_replacement_needs_the_next_revision,
    one_of_many_replacements_wins,
    an_ended_plan_loses_what_was_sealed,
    open_plans_of_a_tenant_share_a_fingerprint,
    racing_twins_become_one_plan,
    every_plan_filter_agrees_with_matches,
    prune_removes_only_old_ended_plans,
];

const STATUSES: [PlanStatus; 7] = {
    use PlanStatus::{Applied, Applying, Approved, Expired, Failed, Proposed, Rejected};
    [Proposed, Approved, Rejected, Applying, Applied, Failed, Expired]
};

fn stored(store: &dyn Store, id: Id) -> Option<Plan> {
    wait(store.plans(&PlanQuery { id: Some(id), ..PlanQuery::new() })).pop()
}

fn add(store: &dyn Store, plan: Plan) -> Plan {
    wait(store.add_plan(plan, "sealed".into()))
}

fn add_as(store: &dyn Store, plan: Plan, status: PlanStatus) -> Plan {
    let plan = moved(&add(store, plan), status);
    assert!(wait(store.replace_plan(plan.clone())));
    plan
}

fn a_plan_comes_back_as_given(store: &dyn Store) {
    for text in awkward_names() {
        let step = Step {
            tool: "edit".into(),
            kind: Kind::Write,
            arguments: json!({&text: text, "n": [u64::MAX, 0.1, 1e300]}),
            rationale: text.clone(),
            preview: Some(json!(text)),
            reversible: true,
            external: true,
            side_effects: vec![text.clone()],
            targets: write(&[&text]).targets.to_vec(),
            outcome: Some(StepOutcome {
                call: Id::mint(),
                status: Status::Failed,
                code: None,
                text: text.clone(),
            }),
        };
        let step_back = Move { to: PlanStatus::Proposed, by: Some((&text).into()), at: at(1), note: None };
        let given = Plan {
            tenant: (&text).into(),
            subject: text.clone(),
            proposer: (&text).into(),
            steps: vec![step],
            moves: vec![step_back],
            approver_needs: vec!["approve".into()],
            fingerprint: Some(u128::MAX.into()),
            ..plan(0)
        };
        assert_eq!(wait(store.add_plan(given.clone(), text.clone())), given);
        assert_eq!(wait(store.sealed(given.id)).as_ref(), Some(&text));
        for query in [PlanQuery::new().proposer(&text), PlanQuery { tenant: Some(text), ..PlanQuery::new() }]
        {
            assert_eq!(wait(store.plans(&query)), std::slice::from_ref(&given));
        }
    }
    assert_eq!((stored(store, Id::mint()), wait(store.sealed(Id::mint()))), (None, None));
}

fn a_replacement_needs_the_next_revision(store: &dyn Store) {
    assert!(!wait(store.replace_plan(moved(&plan(0), PlanStatus::Approved))), "it was never stored");
    let first = add(store, plan(0));
    for revision in [0, 2] {
        assert!(!wait(store.replace_plan(Plan { revision, ..moved(&first, PlanStatus::Rejected) })));
    }
    assert!(wait(store.sealed(first.id)).is_some(), "a refused replacement erased what was sealed");
    assert_eq!(stored(store, first.id).as_ref(), Some(&first));

    let second = Plan { deadline: at(500), ..moved(&first, PlanStatus::Approved) };
    assert!(wait(store.replace_plan(second.clone())));
    assert_eq!(wait(store.plans(&PlanQuery { due: Some(at(499)), ..PlanQuery::new() })), []);
    assert_eq!(stored(store, first.id), Some(second));
}

fn one_of_many_replacements_wins(store: &dyn Store) {
    one_replacement_wins(&[store]);
}

pub(super) fn one_replacement_wins(stores: &[&dyn Store]) {
    let first = add(stores[0], plan(0));
    let winners = race(|n| {
        let next = Plan { subject: n.to_string(), ..moved(&first, PlanStatus::Applying) };
        wait(stores[n % stores.len()].replace_plan(next.clone())).then_some(next)
    });
    assert_eq!(winners.into_iter().flatten().collect::<Vec<_>>(), [stored(stores[0], first.id).unwrap()]);
}

fn an_ended_plan_loses_what_was_sealed(store: &dyn Store) {
    for status in STATUSES {
        let plan = add_as(store, plan(0), status);
        assert_eq!(wait(store.sealed(plan.id)).is_some(), status.is_open(), "{status}");
    }
}

fn open_plans_of_a_tenant_share_a_fingerprint(store: &dyn Store) {
    let fingerprint = Some(Id::mint());
    let twin = || Plan { fingerprint, ..plan(0) };
    let first = add_as(store, twin(), PlanStatus::Approved);
    let second = twin();
    assert_eq!(wait(store.add_plan(second.clone(), "other".into())), first);
    assert_eq!((stored(store, second.id), wait(store.sealed(second.id))), (None, None));
    assert_eq!(wait(store.sealed(first.id)).as_deref(), Some("sealed"));

    assert_ne!(add(store, Plan { tenant: "acme".into(), ..twin() }).id, first.id);
    assert!(wait(store.replace_plan(moved(&first, PlanStatus::Rejected))));
    assert_eq!(add(store, second.clone()), second);
}

fn racing_twins_become_one_plan(store: &dyn Store) {
    twins_become_one(&[store]);
}

pub(super) fn twins_become_one(stores: &[&dyn Store]) {
    let fingerprint = Some(Id::mint());
    let ids = race(|n| add(stores[n % stores.len()], Plan { fingerprint, ..plan(0) }).id);
    assert_eq!(ids, [ids[0]; 16]);
}

fn every_plan_filter_agrees_with_matches(store: &dyn Store) {
    let make = |n: usize| {
        let (tenant, proposer) = (["", "acme"][n % 2].into(), ["alice", "bob", "carol"][n % 3].into());
        add_as(store, Plan { tenant, proposer, ..plan(n as u64 * 3 % 10) }, STATUSES[n % 7])
    };
    let mut plans: Vec<_> = (0..42).map(make).collect();
    plans.sort_by_key(|plan| Reverse((plan.created, plan.id)));
    let filters: [&dyn Fn(PlanQuery) -> PlanQuery; 10] = [
        &|query| query,
        &|query| PlanQuery { id: Some(plans[20].id), ..query },
        &|query| PlanQuery { tenant: Some("acme".into()), ..query },
        &|query| PlanQuery { due: Some(at(104)), ..query },
        &|query| query.proposer("bob"),
        &|query| query.status(PlanStatus::Proposed),
        &|query| query.status(PlanStatus::Applied),
        &|query| query.after(&plans[13]),
        &|query| query.limit(3),
        &|query| query.limit(usize::MAX),
    ];
    for (index, first) in filters.iter().enumerate() {
        for query in filters[index..].iter().map(|second| second(first(PlanQuery::new()))) {
            let expected = plans.iter().filter(|plan| query.matches(plan)).take(query.limit);
            assert!(wait(store.plans(&query)).iter().eq(expected), "{query:?}");
        }
    }
}

fn prune_removes_only_old_ended_plans(store: &dyn Store) {
    let open = add_as(store, plan(1), PlanStatus::Applying);
    add_as(store, plan(9), PlanStatus::Applied);
    let recent = add_as(store, plan(10), PlanStatus::Rejected);
    assert_eq!(wait(store.prune(at(10))), 0, "plans are not counted as rows");
    assert!(wait(store.sealed(open.id)).is_some());
    assert_eq!(wait(store.plans(&PlanQuery::new())), [recent, open]);
}
