//! A gate on one of the stores, and the people who use it.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use readfirst::audit::{Query, Row, Status};
use readfirst::plan::{Plan, PlanQuery, PlanStatus, REVIEW};
use readfirst::store::Store;
use readfirst::{Gate, GateBuilder, GateError, Id, Memory, Reply, Scope, ToolCall, Trace};
use readfirst_postgres::Postgres;
use readfirst_sqlite::{Options, Sqlite};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools::{self, Desk, Pen};

pub const LEASE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Backend {
    Memory,
    Sqlite,
    Postgres,
}

pub struct Office {
    pub gate: Gate,
    pub desk: Desk,
    pub store: Arc<dyn Store>,
    builder: Box<dyn Fn() -> GateBuilder + Send + Sync>,
    _folder: Option<TempDir>,
}

impl Office {
    pub async fn on(backend: Backend) -> Self {
        let folder = tempfile::Builder::new().prefix("plans_").rand_bytes(16).tempdir().unwrap();
        let office = Self::at(backend, folder.path()).await;
        Self { _folder: Some(folder), ..office }
    }

    /// The folder names the store too, so that another process can open the same office.
    pub async fn at(backend: Backend, folder: &Path) -> Self {
        match backend {
            Backend::Memory => Self::around(Memory::new(), folder),
            Backend::Sqlite => Self::around(
                Sqlite::open_with(folder.join("audit.db"), Options::new().lease(LEASE)).unwrap(),
                folder,
            ),
            Backend::Postgres => {
                let url = std::env::var("READFIRST_POSTGRES_URL").expect("run this under .ci/with-postgres");
                let schema = folder.file_name().unwrap().to_str().unwrap().to_lowercase();
                Self::around(
                    Postgres::options().schema(schema).lease(LEASE).connect(&url).await.unwrap(),
                    folder,
                )
            }
        }
    }

    fn around(store: impl Store + Clone, folder: &Path) -> Self {
        let (desk, shared) = (Desk(folder.into()), Arc::new(store.clone()));
        let builder = Box::new(move || Gate::builder(store.clone()));
        let gate = equip(builder(), &desk).build().unwrap();
        Self { gate, desk, store: shared, builder, _folder: None }
    }

    /// Another gate on the same store.
    pub fn gate_with(&self, change: impl FnOnce(GateBuilder) -> GateBuilder) -> Gate {
        change(equip((self.builder)(), &self.desk)).build().unwrap()
    }

    pub fn gate_without_tools(&self) -> Gate {
        (self.builder)().build().unwrap()
    }

    /// A gate whose clock is past every plan's deadline.
    pub fn gate_next_month(&self) -> Gate {
        self.gate_with(|gate| gate.clock(|| SystemTime::now() + Duration::from_secs(31 * 24 * 3600)))
    }

    /// Alice's planner, which has read these documents.
    pub async fn planner(&self, docs: &[&str]) -> Trace {
        having_read(self.gate.trace(alice().read_only()), docs).await
    }

    /// Alice's plan, from a planner that has read `a` and `b`.
    pub async fn proposed(&self, steps: &[(&str, Value)]) -> Id {
        self.planner(&["a", "b"]).await.propose(&plan(steps)).await.unwrap().id
    }

    pub async fn approved(&self, steps: &[(&str, Value)]) -> Id {
        self.gate.approve(&bob(), self.proposed(steps).await).await.unwrap().id
    }

    pub async fn plan(&self, id: Id) -> Plan {
        self.gate.plan(&bob(), id).await.unwrap()
    }

    pub async fn status(&self, id: Id) -> PlanStatus {
        self.plan(id).await.status
    }

    pub async fn outcomes(&self, id: Id) -> Vec<Option<Status>> {
        self.plan(id).await.steps.iter().map(|step| Some(step.outcome.as_ref()?.status)).collect()
    }

    pub async fn stored_plans(&self) -> Vec<Plan> {
        self.store.plans(&PlanQuery::new()).await.unwrap()
    }

    /// The rows of a plan's steps, in order.
    pub async fn rows(&self, id: Id) -> Vec<Row> {
        let mut rows = self.gate.audit(Query::new().plan(id)).await.unwrap();
        rows.sort_by_key(|row| row.step);
        rows
    }
}

fn equip(gate: GateBuilder, desk: &Desk) -> GateBuilder {
    gate.tools(tools::all())
        .state(desk.clone())
        .trace_state::<Pen>()
        .resource_type("page", desk.clone())
        .sandbox()
}

/// May call every tool, and may not review.
pub fn clerk(name: &str) -> Scope {
    Scope::new(name).grant("edit").grant("delete").grant("send").grant("pay").limit("cents", 1000)
}

pub fn alice() -> Scope {
    clerk("alice")
}

pub fn bob() -> Scope {
    clerk("bob").grant(REVIEW)
}

pub fn plan(steps: &[(&str, Value)]) -> String {
    let step = |(tool, arguments): &(&str, Value)| json!({"tool": tool, "arguments": arguments, "rationale": "asked for"});
    json!({"subject": "Tidy up", "steps": steps.iter().map(step).collect::<Vec<_>>()}).to_string()
}

pub fn edit(id: &str, text: &str) -> (&'static str, Value) {
    ("edit_doc", json!({"id": id, "text": text}))
}

pub fn send(to: &str) -> (&'static str, Value) {
    ("send", json!({"to": to}))
}

pub fn delete(id: &str) -> (&'static str, Value) {
    ("delete_doc", json!({"id": id}))
}

pub async fn call(trace: &Trace, (tool, arguments): (&str, Value)) -> Reply {
    trace.dispatch([ToolCall::from_value(tool, &arguments)]).await.remove(0)
}

pub async fn having_read(trace: Trace, docs: &[&str]) -> Trace {
    for id in docs {
        assert!(!call(&trace, ("read_doc", json!({"id": id}))).await.is_error());
    }
    trace
}

#[track_caller]
pub fn held(reply: &Reply) -> Id {
    match reply.refusal() {
        Some(GateError::ApprovalRequired { plan, .. }) => *plan,
        _ => panic!("it was not held: {}", reply.text()),
    }
}

#[track_caller]
pub fn code(result: Result<impl Debug, GateError>) -> &'static str {
    result.unwrap_err().code()
}

pub async fn eventually<F: Future<Output = bool>>(mut condition: impl FnMut() -> F) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
