use readfirst::plan::PlanStatus;
use readfirst::provider::Format;
use readfirst::{GateError, Kind, ToolCall, Trace};
use serde_json::{Value, json};

use crate::office::{Backend, Office, alice, bob, call, code, edit, having_read, plan, send};

on_every_store![every_faulty_step_is_named_and_nothing_is_stored, proposing_runs_nothing];

async fn faults(planner: &Trace, text: &str) -> Vec<(Option<usize>, &'static str)> {
    match planner.propose(text).await {
        Err(GateError::InvalidPlan { faults }) => {
            faults.iter().map(|fault| (fault.step, fault.code)).collect()
        }
        other => panic!("{other:?}"),
    }
}

async fn every_faulty_step_is_named_and_nothing_is_stored(office: Office) {
    let planner = office.planner(&["a", "draft"]).await;
    planner.user_said("publish the draft");
    let text = plan(&[
        edit("a", "fine"),
        ("drop_table", json!({})),
        ("edit_doc", json!({"id": "a", "text": [1]})),
        edit("unread", "x"),
        ("publish_doc", json!({"id": "draft"})),
        send("carol"),
        send("carol"),
        ("publish_doc", json!({"id": "a"})),
    ]);
    let expected = [
        (2, "unknown_tool"),
        (3, "invalid_arguments"),
        (4, "not_read"),
        (5, "check_failed"),
        (7, "duplicate"),
        (8, "not_cited"),
    ];
    assert_eq!(faults(&planner, &text).await, expected.map(|(step, code)| (Some(step), code)));

    let message = planner.propose(&text).await.unwrap_err().to_string();
    for words in [
        "step 2: there is no tool named \"drop_table\". Use read_doc, edit_doc,",
        "step 3: the arguments of edit_doc are invalid: `text` must be a string.",
        "step 4: doc:unread has not been read. Call read_doc({\"id\":\"unread\"})",
        "step 7: it repeats step 6",
    ] {
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(office.stored_plans().await, []);
}

async fn proposing_runs_nothing(office: Office) {
    let id = office.proposed(&[edit("a", "new"), send("carol")]).await;
    assert_eq!(office.status(id).await, PlanStatus::Proposed);
    assert_eq!(office.desk.effects(), [""; 0]);
    assert_eq!(office.gate.audit(readfirst::audit::Query::new().writes()).await.unwrap(), []);
}

#[tokio::test]
async fn a_planner_can_call_only_reads_and_sees_writes_in_its_schema() {
    let office = Office::on(Backend::Memory).await;
    let planner = office.gate.trace(alice().read_only().only_reads(["doc:*"]));
    assert!(planner.tools().iter().all(|tool| tool.kind == Kind::Read));
    assert_eq!(call(&planner, send("carol")).await.refusal().unwrap().code(), "missing_capability");

    let schema = planner.plan_schema();
    let steps = schema["properties"]["steps"]["items"]["anyOf"].as_array().unwrap();
    let step = |name: &str| steps.iter().find(|step| step["properties"]["tool"]["enum"] == json!([name]));
    let mut edit_doc = office.gate.tools().find(|tool| tool.name == "edit_doc").unwrap().clone();
    assert_eq!(step("edit_doc").unwrap()["properties"]["arguments"], edit_doc.parameters);
    assert!(step("read_doc").is_some() && step("read_page").is_none());

    edit_doc.parameters = schema;
    for format in [Format::OpenAiChatStrict, Format::Anthropic, Format::Gemini] {
        format.tools(std::slice::from_ref(&edit_doc)).unwrap();
    }
}

#[tokio::test]
async fn a_plan_is_read_as_leniently_as_a_call_and_no_more() {
    let office = Office::on(Backend::Memory).await;
    let planner = office.planner(&["7"]).await;
    let step = json!({"tool": "edit_doc", "arguments": {"id": 7, "text": "x"}});
    let quoted = |value: &Value| Value::from(value.to_string());
    let whole = json!({"subject": "s", "steps": [step]});
    for text in [
        format!("\u{feff}\r\n{whole:#}\r\n").replace('\n', "\r\n"),
        quoted(&whole).to_string(),
        json!({"subject": "s", "steps": quoted(&json!([step]))}).to_string(),
        json!({"subject": "s", "steps": [quoted(&step)]}).to_string(),
        json!({"subject": "s", "steps": [{"tool": "edit_doc", "arguments": quoted(&step["arguments"]), "rationale": null}]})
            .to_string(),
    ] {
        let plan = planner.propose(&text).await.unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(plan.steps[0].arguments, json!({"id": "7", "text": "x"}));
    }

    let whole = whole.to_string();
    for text in [
        "",
        "Sure!",
        "[]",
        &whole[..whole.len() - 1],
        &plan(&[]),
        &whole.replacen('{', r#"{"status":"approved","#, 1),
    ] {
        assert_eq!(faults(&planner, text).await, [(None, "invalid_plan")], "{text}");
    }
    let misshapen =
        json!({"subject": "s", "steps": [3, step, {"name": "edit_doc"}, ["send", {"to": "x"}, "why"]]});
    assert_eq!(
        faults(&planner, &misshapen.to_string()).await,
        [1, 3, 4].map(|step| (Some(step), "invalid_plan"))
    );
    let twice = whole.replace(r#""id":7"#, r#""id":7,"id":8"#);
    assert_eq!(faults(&planner, &twice).await, [(Some(1), "invalid_arguments")]);
}

#[tokio::test]
async fn limits_are_stated_and_kept() {
    let office = Office::on(Backend::Memory).await;
    let planner = office.planner(&["a"]).await;
    let error = planner.propose(&plan(&vec![edit("a", "x"); 1001])).await.unwrap_err();
    assert!(error.to_string().contains("the most is 1000"), "{error}");
    let error = planner.propose(&plan(&[edit("a", &"x".repeat(4 << 20))])).await.unwrap_err();
    assert!(error.to_string().contains("over the limit of 4194304 bytes"), "{error}");
    let deep = format!(r#"{{"subject":"s","steps":[{}{}]}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(code(planner.propose(&deep).await), "invalid_plan");

    let id = office.approved(&vec![edit("a", "x"); 1000]).await;
    office.gate.apply(&bob(), id).await.unwrap();
    assert_eq!(office.desk.effects().len(), 1000);
}

#[tokio::test]
async fn only_what_the_planner_has_seen_and_is_current_grounds_a_step() {
    let office = Office::on(Backend::Memory).await;
    let (planner, text) = (office.planner(&[]).await, plan(&[edit("a", "x")]));
    let read_first = plan(&[("read_doc", json!({"id": "a"})), edit("a", "x")]);
    assert_eq!(faults(&planner, &read_first).await, [(Some(2), "not_read")]);

    let turn = planner.turn();
    assert!(!turn.dispatch(ToolCall::new("read_doc", r#"{"id":"a"}"#)).await.is_error());
    assert_eq!(faults(&planner, &text).await, [(Some(1), "read_in_same_turn")]);
    drop(turn);
    planner.propose(&text).await.unwrap();

    assert!(!call(&having_read(office.gate.trace(bob()), &["a"]).await, edit("a", "y")).await.is_error());
    assert_eq!(faults(&planner, &text).await, [(Some(1), "stale_read")]);
}

#[tokio::test]
async fn a_read_step_must_be_within_the_planners_scope() {
    let office = Office::on(Backend::Memory).await;
    let planner = office.gate.trace(alice().read_only().only_reads(["doc:a"]));
    assert_eq!(
        faults(&planner, &plan(&[("read_doc", json!({"id": "b"}))])).await,
        [(Some(1), "out_of_scope")]
    );
}
