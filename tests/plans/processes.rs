//! Appliers that are processes of their own. Each is this binary again, running the same test.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use readfirst::Id;
use readfirst::audit::Status;
use readfirst::plan::PlanStatus;
use serde_json::json;
use tokio::task::JoinSet;

use crate::office::{Backend, LEASE, Office, bob, code, edit, eventually, send};

const JOB: &str = "READFIRST_TEST_APPLIER";

macro_rules! on_durable_stores {
    ($($test:ident),*) => {$(
        mod $test {
            use super::{Backend, act};

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                act(Backend::Sqlite, concat!(stringify!($test), "::sqlite"), super::$test).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs PostgreSQL: run it under .ci/with-postgres"]
            async fn postgres() {
                act(Backend::Postgres, concat!(stringify!($test), "::postgres"), super::$test).await;
            }
        }
    )*};
}

on_durable_stores![sixteen_applies_in_four_processes_run_it_once, killed_between_steps, killed_inside_a_step];

async fn act(backend: Backend, name: &'static str, test: impl AsyncFnOnce(Office, &'static str)) {
    let Ok(job) = std::env::var(JOB) else { return test(Office::on(backend).await, name).await };
    let (number, id, folder): (usize, Id, String) = serde_json::from_str(&job).unwrap();
    let office = Office::at(backend, Path::new(&folder)).await;
    let gate = office.gate_with(|gate| gate.plan_lease(LEASE));
    office.desk.put(&format!("ready {number}"), "");
    office.desk.until("start").await;
    let apply = |gate: readfirst::Gate| async move {
        gate.apply(&bob(), id).await.map_or_else(|error| error.code(), |_| "applied")
    };
    let answers = (0..4).map(|_| apply(gate.clone())).collect::<JoinSet<_>>().join_all().await;
    office.desk.put(&format!("answers {number}"), &answers.join(" "));
}

/// A process that applies one plan four times at once. It is killed when dropped.
struct Applier(Child);

impl Drop for Applier {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

async fn start(office: &Office, test: &str, id: Id, count: usize) -> Vec<Applier> {
    let mut appliers = Vec::new();
    for number in 0..count {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", &format!("processes::{test}"), "--include-ignored", "--nocapture"]);
        command.env(JOB, json!([number, id, office.desk.0]).to_string()).stdout(Stdio::null());
        appliers.push(Applier(command.spawn().unwrap()));
        office.desk.until(&format!("ready {number}")).await;
    }
    office.desk.put("start", "");
    appliers
}

async fn sixteen_applies_in_four_processes_run_it_once(office: Office, test: &str) {
    let id = office.approved(&[send("dan"), edit("a", "1")]).await;
    let mut answers = Vec::new();
    for (number, mut applier) in start(&office, test, id, 4).await.into_iter().enumerate() {
        assert!(applier.0.wait().unwrap().success());
        let text = std::fs::read_to_string(office.desk.0.join(format!("answers {number}"))).unwrap();
        answers.extend(text.split(' ').map(String::from));
    }
    answers.sort();
    assert_eq!(answers, [&["applied"][..], &["plan_not_applicable"; 15]].concat());
    assert_eq!(office.desk.effects(), ["send dan", "edit a 1"]);
}

/// Kills the applier at the `stall` between two edits, and returns what the record says of that step.
async fn kill_at(office: &Office, test: &str, stall: &str) -> Option<Status> {
    let id = office.approved(&[edit("a", "1"), (stall, json!({})), edit("a", "2")]).await;
    let applier = start(office, test, id, 1).await;
    office.desk.until("stalled").await;
    drop(applier);

    office.desk.put("go on", "");
    assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_not_applicable");
    eventually(|| async { office.status(id).await == PlanStatus::Failed }).await;
    eventually(|| async { office.outcomes(id).await[1] != Some(Status::Attempting) }).await;
    assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_not_applicable");
    assert_eq!(office.desk.effects(), ["edit a 1"]);
    assert_eq!(office.store.sealed(id).await.unwrap(), None);

    let outcomes = office.outcomes(id).await;
    assert_eq!((outcomes[0], outcomes[2]), (Some(Status::Succeeded), None));
    assert!(
        office.stored_plans().await[0].steps[0].outcome.is_some(),
        "the plan keeps it if rows are pruned"
    );
    outcomes[1]
}

async fn killed_between_steps(office: Office, test: &str) {
    assert_eq!(kill_at(&office, test, "stall_reading").await, None);
}

async fn killed_inside_a_step(office: Office, test: &str) {
    assert_eq!(kill_at(&office, test, "stall_writing").await, Some(Status::Unknown));
}
