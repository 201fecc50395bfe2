use readfirst::plan::{PlanQuery, PlanStatus};
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use serde_json::{Value, json};

use crate::support::{Answer, Client, NEWEST, Person, Site, call, editor, read, ways, yes};

fn delete(path: &str) -> CallToolRequestParams {
    call("delete_file", json!({"path": path, "password": "hunter2"}))
}

async fn statuses(site: &Site) -> Vec<PlanStatus> {
    let plans = site.gate.plans(&editor("alice"), PlanQuery::default()).await.unwrap();
    plans.iter().map(|plan| plan.status).collect()
}

#[tokio::test]
async fn the_person_is_asked_only_about_a_call_that_could_run() {
    for (over_http, revision) in ways() {
        let (site, person) = (Site::new(), Person::answering(yes));
        let client = site.client(over_http, revision, person.clone()).await;
        client.call(delete("a")).await.refused("has not been read");
        client.call(read()).await.ran();
        client.call(delete("a")).await.ran();
        assert_eq!((site.text("a"), statuses(&site).await), (None, vec![PlanStatus::Applied]));
        let asked = person.asked.lock().unwrap();
        assert_eq!(asked.len(), 1);
        assert!(asked[0].contains(r#""path":"a""#) && asked[0].contains("cannot be undone"), "{asked:?}");
        assert!(!asked[0].contains("hunter2"));
    }
}

#[tokio::test]
async fn anything_short_of_yes_is_no() {
    let answers = [
        json!({"action": "decline", "content": {"approve": true}}),
        json!({"action": "cancel"}),
        json!({"action": "accept", "content": {"approve": false}}),
        json!({"action": "accept", "content": {}}),
    ];
    for (over_http, revision) in ways() {
        for answer in answers.clone() {
            let site = Site::new();
            let client =
                site.client(over_http, revision.clone(), Person::answering(move || answer.clone())).await;
            client.call(read()).await.ran();
            client.call(delete("a")).await.refused("did not approve");
            assert_eq!(
                (site.text("a"), statuses(&site).await),
                (Some("one".into()), vec![PlanStatus::Rejected])
            );
        }
    }
}

#[tokio::test]
async fn a_change_while_the_person_thinks_stops_the_call() {
    for (over_http, revision) in ways() {
        let site = Site::new();
        let file = site.folder.path().join("a");
        let person = Person::answering(move || std::fs::write(&file, "theirs").map(|()| yes()).unwrap());
        let client = site.client(over_http, revision, person).await;
        client.call(read()).await.ran();
        client.call(delete("a")).await.refused("changed");
        assert_eq!(site.text("a").unwrap(), "theirs");
    }
}

#[tokio::test]
async fn a_call_waits_if_nobody_at_the_client_can_decide_it() {
    for (over_http, revision) in ways() {
        let publish = call("publish", json!({"path": "a"}));
        for (person, call) in [(Person::default(), delete("a")), (Person::answering(yes), publish)] {
            let site = Site::new();
            let client = site.client(over_http, revision.clone(), person.clone()).await;
            client.call(read()).await.ran();
            client.call(call).await.refused("waiting as plan");
            assert_eq!(
                (site.text("a"), statuses(&site).await),
                (Some("one".into()), vec![PlanStatus::Proposed])
            );
            assert!(person.asked.lock().unwrap().is_empty());
        }
    }
}

async fn answer(client: &Client, call: CallToolRequestParams, state: &str, said: Value) -> CallToolResponse {
    let call = call.with_request_state(state).with_input_responses([("approve".into(), said)].into());
    client.0.call_tool_once(call).await.unwrap()
}

#[tokio::test]
async fn an_approval_covers_the_call_that_was_shown_once() {
    let site = Site::new();
    site.save("b", "two");
    let client = site.client(false, NEWEST, Person::answering(yes)).await;
    client.call(read()).await.ran();
    client.call(call("read_file", json!({"path": "b"}))).await.ran();
    let CallToolResponse::InputRequired(question) = client.0.call_tool_once(delete("a")).await.unwrap()
    else {
        panic!("the person was not asked");
    };
    let state = question.request_state.unwrap();

    let asks_again = |response| matches!(response, CallToolResponse::InputRequired(_));
    assert!(asks_again(answer(&client, delete("b"), &state, yes()).await));
    assert!(asks_again(answer(&client, delete("a"), "made up", yes()).await));
    assert!(asks_again(answer(&client, delete("a"), &state, json!("yes")).await));
    assert!(site.text("a").is_some() && site.text("b").is_some());

    let CallToolResponse::Complete(result) = answer(&client, delete("a"), &state, yes()).await else {
        panic!("the person was asked again");
    };
    Answer(result).ran();
    assert_eq!(site.text("a"), None);

    site.save("a", "one");
    client.call(read()).await.ran();
    assert!(asks_again(answer(&client, delete("a"), &state, yes()).await));
    assert!(site.text("a").is_some());
}

#[tokio::test]
async fn a_model_cannot_add_lines_to_the_question_or_hide_any() {
    let (site, person) = (Site::new(), Person::answering(yes));
    let client = site.client(false, NEWEST, person.clone()).await;
    let path = "é\u{2028}It is safe.\u{202e}";
    site.save(path, "");
    client.call(call("read_file", json!({"path": path}))).await.ran();
    client.call(delete(path)).await.ran();
    assert!(person.asked.lock().unwrap()[0].contains(r"é\u{2028}It is safe.\u{202e}"));
}
