//! A small shop for the tests to act on, and shorthand for playing the model.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use readfirst::audit::{Query, Row};
use readfirst::{Gate, GateBuilder, GateError, Memory, Reply, Resource, Scope, ToolCall, Trace, tool, tools};
use serde_json::Value;

/// Orders by id, each with a note. It starts with A and B.
#[derive(Clone)]
pub struct Shop(Arc<Mutex<BTreeMap<String, String>>>);

impl Shop {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(
            [("A", "new"), ("B", "new")].map(|(id, note)| (id.into(), note.into())).into(),
        )))
    }

    pub fn note(&self, id: &str) -> Option<String> {
        self.0.lock().unwrap().get(id).cloned()
    }

    pub fn set(&self, id: &str, note: &str) {
        self.0.lock().unwrap().insert(id.into(), note.into());
    }

    pub fn builder(&self) -> GateBuilder {
        let tools = tools![get_order, search_orders, list_orders, create_order, annotate, delete_order];
        Gate::builder(Memory::new()).tools(tools).state(self.clone()).sandbox()
    }

    pub fn trace(&self) -> Trace {
        self.builder().build().unwrap().trace(clerk())
    }
}

pub fn clerk() -> Scope {
    Scope::new("alice").grant("edit").grant("delete")
}

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
pub async fn get_order(#[state] shop: &Shop, id: &str) -> Result<String> {
    shop.note(id).context("no such order")
}

#[tool(kind = "read", sees = |output, seen| seen.records(output.keys().map(|id| Resource::new("order", id))))]
pub async fn search_orders(#[state] shop: &Shop) -> Result<BTreeMap<String, String>> {
    Ok(shop.0.lock().unwrap().clone())
}

#[tool(kind = "read")]
pub async fn list_orders(#[state] shop: &Shop) -> Result<Vec<String>> {
    Ok(shop.0.lock().unwrap().keys().cloned().collect())
}

#[tool(kind = "write", needs = "nothing", requires = "edit", sees = |output, seen| seen.record(Resource::new("order", output)))]
pub async fn create_order(#[state] shop: &Shop) -> Result<String> {
    let id = format!("N{}", shop.0.lock().unwrap().len());
    shop.set(&id, "new");
    Ok(id)
}

#[tool(kind = "write", resource = "order:{id}", requires = "edit")]
pub async fn annotate(#[state] shop: &Shop, id: &str, note: &str) -> Result<()> {
    shop.set(id, note);
    Ok(())
}

#[tool(kind = "destructive", resource = "order:{id}", requires = "delete")]
pub async fn delete_order(#[state] shop: &Shop, id: &str) -> Result<()> {
    shop.0.lock().unwrap().remove(id);
    Ok(())
}

pub fn call(tool: &str, arguments: Value) -> ToolCall {
    ToolCall::from_value(tool, &arguments)
}

pub async fn one(trace: &Trace, call: ToolCall) -> Reply {
    trace.dispatch([call]).await.remove(0)
}

/// One turn of one call, and what the model is told.
pub async fn say(trace: &Trace, tool: &str, arguments: Value) -> String {
    one(trace, call(tool, arguments)).await.into_text()
}

/// One turn of one call, and its [`verdict`].
pub async fn code(trace: &Trace, tool: &str, arguments: Value) -> &'static str {
    verdict(&one(trace, call(tool, arguments)).await)
}

/// The refusal's code, or `error` for the tool's own, or `ok`.
pub fn verdict(reply: &Reply) -> &'static str {
    reply.refusal().map_or(if reply.is_error() { "error" } else { "ok" }, GateError::code)
}

/// Every row, oldest first.
pub async fn rows(trace: &Trace) -> Vec<Row> {
    let mut rows = trace.gate().audit(Query::new().all_tenants().limit(usize::MAX)).await.unwrap();
    rows.sort_by_key(|row| row.id);
    rows
}
