use readfirst::plan::{PlanQuery, PlanStatus, Review};
use readfirst::{Id, Resource};
use serde_json::json;

use crate::office::{Office, alice, bob, call, clerk, edit, having_read, plan, send};

on_every_store![
    a_reviewer_sees_each_step_on_a_gate_with_no_tools,
    a_review_says_whose_evidence_has_changed,
    pages_hold_only_what_the_scope_may_see,
    overdue_plans_are_listed_as_expired,
];

async fn a_reviewer_sees_each_step_on_a_gate_with_no_tools(office: Office) {
    let (id, gate) = (office.proposed(&[edit("a", "new"), send("dan")]).await, office.gate_without_tools());
    let pending = gate.plans(&bob(), PlanQuery::new().status(PlanStatus::Proposed)).await.unwrap();
    let review = gate.review(&bob(), id).await.unwrap();
    assert_eq!(pending, std::slice::from_ref(&review.plan));
    let [edit, send] = &review.plan.steps[..] else { panic!("{review:?}") };
    assert_eq!(
        (&edit.arguments, &edit.preview),
        (&json!({"id": "a", "text": "new"}), &Some(json!("a would say new")))
    );
    assert_eq!((edit.rationale.as_str(), edit.reversible, edit.external), ("asked for", true, false));
    assert_eq!(
        (send.reversible, send.external, &send.side_effects[0][..]),
        (false, true, "copies the archive")
    );

    gate.approve(&bob(), id).await.unwrap();
    office.gate.apply(&bob(), id).await.unwrap();
    assert!(!gate.review(&bob(), id).await.unwrap().is_stale(), "its own writes are not news");
}

async fn a_review_says_whose_evidence_has_changed(office: Office) {
    office.desk.put("p", "one");
    let planner = office.planner(&["a", "b"]).await;
    assert!(!call(&planner, ("read_page", json!({"name": "p"}))).await.is_error());
    let steps =
        [edit("a", "1"), send("dan"), edit("b", "2"), ("append_page", json!({"name": "p", "text": "x"}))];
    let id = planner.propose(&plan(&steps)).await.unwrap().id;
    let changed = |review: &Review| {
        review
            .evidence
            .iter()
            .map(|step| step.changed.iter().map(Resource::as_str).collect())
            .collect::<Vec<String>>()
    };
    assert!(!office.gate.review(&bob(), id).await.unwrap().is_stale());

    assert!(!call(&having_read(office.gate.trace(bob()), &["b"]).await, edit("b", "other")).await.is_error());
    office.desk.put("p", "two");
    assert_eq!(changed(&office.gate.review(&bob(), id).await.unwrap()), ["", "", "doc:b", "page:p"]);

    let blind = office.gate_without_tools().review(&bob(), id).await.unwrap();
    assert_eq!(changed(&blind), ["", "", "doc:b", ""]);
    assert_eq!(blind.evidence[3].unchecked, [Resource::new("page", "p")]);
}

async fn pages_hold_only_what_the_scope_may_see(office: Office) {
    let mut hers = Vec::new();
    for number in 0..20 {
        let who = if number % 4 == 0 { alice() } else { clerk("carol") };
        let plan = office.gate.trace(who).propose(&plan(&[send("dan")])).await.unwrap();
        hers.extend((plan.proposer == "alice").then_some(plan.id));
    }
    let (mut query, mut pages) = (PlanQuery::new().limit(2), Vec::new());
    loop {
        let page = office.gate.plans(&alice(), query.clone()).await.unwrap();
        let Some(last) = page.last() else { break };
        query = query.after(last);
        pages.push(page.iter().map(|plan| plan.id).collect::<Vec<Id>>());
    }
    hers.reverse();
    assert_eq!(pages, hers.chunks(2).collect::<Vec<_>>());
    for (scope, proposer, count) in [(alice(), "alice", 5), (alice(), "carol", 0), (bob(), "carol", 15)] {
        assert_eq!(
            office.gate.plans(&scope, PlanQuery::new().proposer(proposer)).await.unwrap().len(),
            count
        );
    }
    for (limit, count) in [(0, 0), (usize::MAX, 20)] {
        assert_eq!(office.gate.plans(&bob(), PlanQuery::new().limit(limit)).await.unwrap().len(), count);
    }
}

async fn overdue_plans_are_listed_as_expired(office: Office) {
    let later = office.gate_next_month();
    let count = async |status| later.plans(&bob(), PlanQuery::new().status(status)).await.unwrap().len();
    office.proposed(&[send("dan")]).await;
    assert_eq!(count(PlanStatus::Proposed).await, 0);
    office.approved(&[send("dan")]).await;
    assert_eq!(count(PlanStatus::Expired).await, 2);
}
