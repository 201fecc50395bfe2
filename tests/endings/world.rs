//! A gate on some store, with a bank behind it and a clock that can be put forward.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use readfirst::audit::{Query, Row, Status};
use readfirst::{Gate, GateBuilder, Id, Memory, Reply, Scope, ToolCall, Trace};
use readfirst_postgres::Postgres;
use readfirst_sqlite::Sqlite;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bank::{self, Bank, Next};

pub enum Place {
    Memory(Memory),
    Sqlite(TempDir),
    Postgres { url: String, schema: String },
}

pub fn postgres_url() -> String {
    std::env::var("READFIRST_POSTGRES_URL").expect("run this under .ci/with-postgres")
}

impl Place {
    pub fn memory() -> Self {
        Self::Memory(Memory::new())
    }

    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres { url: postgres_url(), schema: format!("endings_{}", Id::mint()) }
    }

    async fn open(&self) -> GateBuilder {
        match self {
            Self::Memory(memory) => Gate::builder(memory.clone()),
            Self::Sqlite(folder) => {
                let options = readfirst_sqlite::Options::new().busy_timeout(Duration::from_secs(2));
                Gate::builder(Sqlite::open_with(folder.path().join("audit.db"), options).unwrap())
            }
            Self::Postgres { url, schema } => {
                Gate::builder(Postgres::options().schema(schema).connect(url).await.unwrap())
            }
        }
    }
}

pub struct World {
    pub gate: Gate,
    pub bank: Arc<Bank>,
    seconds_ahead: Arc<AtomicU64>,
    pub place: Arc<Place>,
}

pub fn scope(actor: &str) -> Scope {
    Scope::new(actor).grant("bank")
}

impl World {
    pub async fn new(place: Place) -> Self {
        Self::start(Arc::new(place), Arc::default(), Arc::default(), |gate| gate).await
    }

    /// Another gate on the same store, which knows only what the store does.
    pub async fn restart(&self) -> Self {
        self.restart_with(|gate| gate).await
    }

    pub async fn restart_with(&self, change: impl FnOnce(GateBuilder) -> GateBuilder) -> Self {
        Self::start(self.place.clone(), self.bank.clone(), self.seconds_ahead.clone(), change).await
    }

    async fn start(
        place: Arc<Place>,
        bank: Arc<Bank>,
        seconds_ahead: Arc<AtomicU64>,
        change: impl FnOnce(GateBuilder) -> GateBuilder,
    ) -> Self {
        let ahead = seconds_ahead.clone();
        let builder = (place.open().await.tools(bank::tools()).state(bank.clone()).sandbox())
            .grace(Duration::from_secs(600))
            .clock(move || SystemTime::now() + Duration::from_secs(ahead.load(Ordering::SeqCst)));
        Self { gate: change(builder).build().unwrap(), bank, seconds_ahead, place }
    }

    pub fn pass(&self, time: Duration) {
        self.seconds_ahead.fetch_add(time.as_secs(), Ordering::SeqCst);
    }

    pub fn pass_grace(&self) {
        self.pass(Duration::from_secs(601));
    }

    /// A model that acts for `actor` and has read accounts 1 and 2.
    pub async fn model(&self, actor: &str) -> Model {
        let model = Model(self.gate.trace(scope(actor)));
        model.read(1).await;
        model.read(2).await;
        model
    }

    /// Alice's model calls `tool` for 500 cents on account 1, and never learns how it went.
    pub async fn lose(&self, tool: &str, next: Next) -> (Model, Id) {
        let model = self.model("alice").await;
        self.bank.will(next);
        let call = check(&model.pay(tool, 1, 500).await, "outcome_unknown");
        (model, call)
    }

    pub async fn row(&self, call: Id) -> Row {
        self.gate.audit(Query::new().all_tenants().id(call)).await.unwrap().pop().expect("no such row")
    }

    /// The status of every call to `tool`, oldest first.
    pub async fn statuses(&self, tool: &str) -> Vec<Status> {
        self.gate.audit(Query::new().tool(tool)).await.unwrap().iter().rev().map(|row| row.status).collect()
    }

    pub async fn unsettled(&self) -> Vec<Id> {
        self.gate.unsettled().await.unwrap().iter().map(|row| row.id).collect()
    }
}

pub async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// `expected` is a refusal's code, or else what the model is shown.
#[track_caller]
pub fn check(reply: &Reply, expected: &str) -> Id {
    assert_eq!(reply.refusal().map_or(reply.text(), |refusal| refusal.code()), expected, "{}", reply.text());
    reply.call_id()
}

pub fn payment(tool: &str, id: u32, cents: u64) -> ToolCall {
    let id = if tool == "overdraft" { json!([id]) } else { json!(id) };
    ToolCall::from_value(tool, &json!({"id": id, "cents": cents}))
}

/// Makes each call in a message of its own.
pub struct Model(pub Trace);

impl Model {
    pub async fn send(&self, call: ToolCall) -> Reply {
        self.0.dispatch([call]).await.remove(0)
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.send(ToolCall::from_value(tool, &arguments)).await
    }

    pub async fn pay(&self, tool: &str, id: u32, cents: u64) -> Reply {
        self.send(payment(tool, id, cents)).await
    }

    pub async fn read(&self, id: u32) {
        assert!(!self.call("get", json!({"id": id})).await.is_error());
    }
}

/// Awaits a reply, checks its verdict, and gives the id of its row.
macro_rules! gets {
    ($reply:expr, $expected:expr) => {
        crate::world::check(&$reply.await, $expected)
    };
}
pub(crate) use gets;
