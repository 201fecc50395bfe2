//! A few tools over documents, and shorthand for writing a model's turns.

use anyhow::{Result, bail};
use proptest::test_runner::{Config, RngSeed};
use readfirst::{
    BoxError, Gate, GateBuilder, Memory, Resource, ResourceType, Scope, ToolCall, Trace, Version, tool, tools,
};
use serde_json::{Value, json};

#[tool(kind = "read", resource = "doc:{id}")]
pub async fn read(id: &str) -> Result<String> {
    if id == "missing" {
        bail!("there is no such document");
    }
    Ok(format!("text of {id}"))
}

#[tool(kind = "read", resource = "doc:{id}", sees = |page, seen| seen.own().page(*page..*page + 1, 2))]
pub async fn page(id: &str, page: usize) -> Result<String> {
    Ok(format!("page {page} of {id}"))
}

#[tool(kind = "read", sees = |output, seen| seen.records(output.iter().map(|id| Resource::new("doc", id))))]
pub async fn search() -> Result<Vec<String>> {
    Ok(vec!["a".into()])
}

#[tool(kind = "write", resource = "doc:{id}", requires = "edit")]
pub async fn replace(id: &str) -> Result<String> {
    Ok(format!("replaced {id}"))
}

#[tool(kind = "write", resource = "doc:{id}", needs = "part", requires = "edit")]
pub async fn patch(id: &str) -> Result<String> {
    Ok(format!("patched {id}"))
}

#[tool(kind = "write", needs = "nothing", requires = "edit", sees = |id, seen| seen.record(Resource::new("doc", id)))]
pub async fn create(id: String) -> Result<()> {
    drop(id);
    Ok(())
}

#[tool(kind = "write", resource = "file:{id}", needs = "full_or_absent", requires = "edit")]
pub async fn save(id: &str) -> Result<String> {
    Ok(format!("saved {id}"))
}

/// Files that never exist.
pub struct Nowhere;

impl ResourceType for Nowhere {
    async fn version(&self, _: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        Ok(Some(Version::Absent))
    }
}

pub fn builder() -> GateBuilder {
    Gate::builder(Memory::new()).tools(tools![read, page, search, replace, patch, create]).sandbox()
}

pub fn editor() -> Scope {
    Scope::new("alice").grant("edit")
}

/// `"read a, page b 0; replace a"` is two turns, the first of two calls.
pub fn turns(script: &str) -> impl Iterator<Item = Vec<ToolCall>> {
    let call = |words: &str| {
        let mut words = words.split_whitespace();
        let tool = words.next().unwrap();
        ToolCall::from_value(tool, &["id", "page"].into_iter().zip(words).collect())
    };
    script.split(';').map(move |turn| turn.split(',').map(call).collect())
}

pub async fn play(trace: &Trace, script: &str) -> Vec<readfirst::Reply> {
    let mut replies = Vec::new();
    for turn in turns(script) {
        replies.extend(trace.dispatch(turn).await);
    }
    replies
}

/// A Chat Completions conversation with one turn for each tool, arguments and result.
pub fn chat(calls: &[(&str, Value, &str)]) -> Value {
    let turn = |(tool, arguments, result): &(&str, Value, &str)| {
        let call = json!({"id": "c", "function": {"name": tool, "arguments": arguments.to_string()}});
        [
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": "c", "content": result}),
        ]
    };
    calls.iter().flat_map(turn).collect()
}

pub fn codes(report: &readfirst::replay::Report) -> Vec<(usize, &'static str)> {
    report.refusals.iter().map(|refusal| (refusal.call, refusal.error.code())).collect()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

/// Scripts for [`turns`], over two documents.
pub const SCRIPTS: &str =
    "((read [ab]|read missing|page [ab] [01]|search|replace [ab]|patch [ab]|create b)[,;;]){0,14}replace a";
