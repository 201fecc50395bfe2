use readfirst::Id;
use readfirst::audit::Query;
use readfirst::plan::PlanStatus;
use serde_json::{Value, json};

use crate::office::{Backend, Office, alice, bob, call, held, plan, send};

const SECRET: &str = "correct-horse";

on_every_store![
    the_tool_gets_the_secret_and_no_record_does,
    nor_does_a_failure_or_a_fault_tell_it,
    however_a_plan_ends_its_secret_goes,
];

fn password(user: &str) -> (&'static str, Value) {
    ("set_password", json!({"user": user, "password": SECRET}))
}

async fn records(office: &Office) -> String {
    json!([office.stored_plans().await, office.gate.audit(Query::new()).await.unwrap()]).to_string()
}

async fn is_sealed(office: &Office, id: Id) -> bool {
    office.store.sealed(id).await.unwrap().is_some_and(|sealed| sealed.contains(SECRET))
}

async fn the_tool_gets_the_secret_and_no_record_does(office: Office) {
    let text = plan(&[send("dan"), password("dan")])
        .replace("asked for", &format!("he wants {SECRET}"))
        .replace("Tidy up", &format!("Use {SECRET}"));
    let plan = office.planner(&[]).await.propose(&text).await.unwrap();
    assert_eq!([&plan.subject, &plan.steps[0].rationale], ["Use [redacted]", "he wants [redacted]"]);
    assert_eq!(office.plan(plan.id).await.steps[1].preview, Some(json!("dan would log in with [redacted]")));

    office.gate.approve(&bob(), plan.id).await.unwrap();
    office.gate.apply(&bob(), plan.id).await.unwrap();
    assert_eq!(office.desk.effects()[1], format!("password {SECRET}"));
    let records = records(&office).await;
    assert!(records.contains("it is now [redacted]") && !records.contains(SECRET), "{records}");
}

async fn nor_does_a_failure_or_a_fault_tell_it(office: Office) {
    let failure = office.gate.apply(&bob(), office.approved(&[password("nobody")]).await).await.unwrap_err();
    assert!(failure.to_string().ends_with("cannot give [redacted] to nobody"), "{failure}");
    assert!(!records(&office).await.contains(SECRET));

    let misplaced = ("set_password", json!({"user": "dan", "password": [SECRET]}));
    for text in [plan(&[misplaced]), json!({"subject": "s", "steps": [SECRET]}).to_string()] {
        let fault = office.planner(&[]).await.propose(&text).await.unwrap_err();
        assert!(!format!("{fault} {fault:?}").contains(SECRET), "{fault}");
    }
}

async fn however_a_plan_ends_its_secret_goes(office: Office) {
    let (applied, failed) =
        (office.approved(&[password("dan")]).await, office.approved(&[password("nobody")]).await);
    let rejected = office.proposed(&[password("eve")]).await;
    let expired = held(&call(&office.gate.trace(alice()), password("fay")).await);
    assert_eq!(office.gate.expire_plans().await.unwrap(), 0);
    for id in [applied, failed, rejected, expired] {
        assert!(is_sealed(&office, id).await);
    }
    office.gate.apply(&bob(), applied).await.unwrap();
    office.gate.apply(&bob(), failed).await.unwrap_err();
    office.gate.reject(&bob(), rejected, "").await.unwrap();
    assert_eq!(office.gate_next_month().expire_plans().await.unwrap(), 1);
    for id in [applied, failed, rejected, expired] {
        assert!(!is_sealed(&office, id).await);
    }
    assert_eq!(office.status(expired).await, PlanStatus::Expired);
}

#[tokio::test]
async fn the_first_of_a_thousand_secrets_is_kept_out_as_well_as_the_last() {
    let office = Office::on(Backend::Memory).await;
    let step = |n| ("set_password", json!({"user": "dan", "password": format!("pass\"{n}\"word")}));
    let text = plan(&(0..1000).map(step).collect::<Vec<_>>())
        .replace("Tidy up", r#"pass\"0\"word, pass\"999\"word"#);
    assert_eq!(office.planner(&[]).await.propose(&text).await.unwrap().subject, "[redacted], [redacted]");
}

#[tokio::test]
async fn an_expired_secret_leaves_the_database_files() {
    let office = Office::on(Backend::Sqlite).await;
    let on_disk = async || {
        office.gate.shutdown().await.unwrap();
        let mut files = std::fs::read_dir(&office.desk.0)
            .unwrap()
            .map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET))
    };
    office.proposed(&[password("dan")]).await;
    assert!(on_disk().await);
    office.gate_next_month().expire_plans().await.unwrap();
    assert!(!on_disk().await);
}
