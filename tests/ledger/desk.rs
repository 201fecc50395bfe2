//! A desk of text documents for the tests to act on. Every access yields, as real I/O would.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use readfirst::store::Store;
use readfirst::{
    BoxError, Gate, GateBuilder, Memory, Needs, Resource, ResourceType, Scope, Trace, Version, tool, tools,
};

use crate::support::pause;

/// Whether the gate can ask for a document's version, or has only the store's record of writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Versions {
    ByContent,
    None,
}

pub const BOTH: [Versions; 2] = [Versions::ByContent, Versions::None];

/// It starts with A and B, of two lines each.
#[derive(Clone)]
pub struct Desk {
    documents: Arc<Mutex<BTreeMap<String, String>>>,
    fetches: Arc<AtomicUsize>,
}

impl Desk {
    pub fn new() -> Self {
        let desk = Self { documents: Arc::default(), fetches: Arc::default() };
        desk.set("A", "a1\na2");
        desk.set("B", "b1\nb2");
        desk
    }

    pub fn get(&self, id: &str) -> Option<String> {
        self.documents.lock().unwrap().get(id).cloned()
    }

    pub fn text(&self, id: &str) -> String {
        self.get(id).unwrap()
    }

    pub fn set(&self, id: &str, text: &str) {
        self.documents.lock().unwrap().insert(id.into(), text.into());
    }

    pub fn remove(&self, id: &str) {
        self.documents.lock().unwrap().remove(id);
    }

    /// How many times a tool's body has taken a document's text.
    pub fn fetches(&self) -> usize {
        self.fetches.load(Ordering::SeqCst)
    }

    pub async fn fetch(&self, id: &str) -> Result<String> {
        let text = self.get(id);
        self.fetches.fetch_add(1, Ordering::SeqCst);
        pause().await;
        text.context("no such document")
    }

    pub async fn save(&self, id: &str, text: &str) {
        pause().await;
        self.set(id, text);
        pause().await;
    }

    pub fn builder_on(&self, store: impl Store, versions: Versions) -> GateBuilder {
        let tools = tools![read, page, replace, patch, touch, discard, copy, rename, stall];
        let builder = Gate::builder(store).tools(tools).state(self.clone()).sandbox();
        match versions {
            Versions::ByContent => builder.resource_type("doc", self.clone()),
            Versions::None => builder,
        }
    }

    pub fn builder(&self, versions: Versions) -> GateBuilder {
        self.builder_on(Memory::new(), versions)
    }
}

impl ResourceType for Desk {
    async fn version(&self, id: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        pause().await;
        Ok(Some(self.get(id).map_or(Version::Absent, Version::new)))
    }
}

pub fn editor() -> Scope {
    Scope::new("alice").grant("edit")
}

/// A new desk, and a trace on a new gate.
pub fn open(versions: Versions) -> (Desk, Trace) {
    open_with(versions, |builder| builder)
}

pub fn open_with(versions: Versions, adjust: impl FnOnce(GateBuilder) -> GateBuilder) -> (Desk, Trace) {
    let desk = Desk::new();
    let trace = adjust(desk.builder(versions)).build().unwrap().trace(editor());
    (desk, trace)
}

/// Another conversation on the same gate.
pub fn rival(trace: &Trace) -> Trace {
    trace.gate().trace(editor())
}

#[tool(kind = "read", resource = "doc:{id}", sees = |output, seen| if output.is_none() { seen.own().absent(); })]
pub async fn read(#[state] desk: &Desk, id: &str) -> Result<Option<String>> {
    Ok(desk.fetch(id).await.ok())
}

/// Some lines, and how many there are in all.
#[tool(kind = "read", resource = "doc:{id}", sees = |output, from, to, seen| seen.own().lines(*from..*to, output.1))]
pub async fn page(#[state] desk: &Desk, id: &str, from: usize, to: usize) -> Result<(Vec<String>, usize)> {
    let text = desk.fetch(id).await?;
    Ok((text.lines().take(to).skip(from).map(Into::into).collect(), text.lines().count()))
}

#[tool(kind = "write", resource = "doc:{id}", needs = "full_or_absent", requires = "edit")]
pub async fn replace(#[state] desk: &Desk, id: &str, text: &str) -> Result<()> {
    desk.save(id, text).await;
    Ok(())
}

/// Adds to the last line.
#[tool(kind = "write", resource = "doc:{id}", needs = "part", requires = "edit")]
pub async fn patch(#[state] desk: &Desk, id: &str, text: &str) -> Result<()> {
    desk.save(id, &(desk.fetch(id).await? + text)).await;
    Ok(())
}

/// Adds a full stop, unseen.
#[tool(kind = "write", resource = "doc:{id}", needs = "nothing", requires = "edit")]
pub async fn touch(#[state] desk: &Desk, id: &str) -> Result<()> {
    desk.save(id, &(desk.fetch(id).await? + ".")).await;
    Ok(())
}

#[tool(kind = "destructive", resource = "doc:{id}", needs = "part", requires = "edit", sees = |seen| seen.own().absent())]
pub async fn discard(#[state] desk: &Desk, id: &str) -> Result<()> {
    desk.fetch(id).await?;
    desk.remove(id);
    Ok(())
}

#[tool(
    kind = "write",
    resource = "doc:{to}",
    reads = "doc:{from}",
    needs = "full_or_absent",
    requires = "edit"
)]
pub async fn copy(#[state] desk: &Desk, from: &str, to: &str) -> Result<()> {
    desk.save(to, &desk.fetch(from).await?).await;
    Ok(())
}

/// Loses nothing of its source, so only what it would overwrite must have been seen.
#[tool(kind = "write", requires = "edit", resource = |from, to| [
    Resource::new("doc", from).needs(Needs::Nothing),
    Resource::new("doc", to).needs(Needs::FullOrAbsent),
])]
pub async fn rename(#[state] desk: &Desk, from: &str, to: &str) -> Result<()> {
    desk.save(to, &desk.fetch(from).await?).await;
    desk.remove(from);
    Ok(())
}

/// Never returns, so that its turn can be cancelled after the calls before it.
#[tool(kind = "read")]
pub async fn stall() -> Result<()> {
    std::future::pending().await
}

/// The tools above, as a model calls them.
pub mod calls {
    use readfirst::ToolCall;
    use serde_json::json;

    use crate::support::call;

    pub fn read(id: &str) -> ToolCall {
        call("read", json!({"id": id}))
    }

    pub fn page(id: &str, lines: std::ops::Range<usize>) -> ToolCall {
        call("page", json!({"id": id, "from": lines.start, "to": lines.end}))
    }

    pub fn replace(id: &str, text: &str) -> ToolCall {
        call("replace", json!({"id": id, "text": text}))
    }

    pub fn patch(id: &str, text: &str) -> ToolCall {
        call("patch", json!({"id": id, "text": text}))
    }

    pub fn touch(id: &str) -> ToolCall {
        call("touch", json!({"id": id}))
    }

    pub fn discard(id: &str) -> ToolCall {
        call("discard", json!({"id": id}))
    }

    pub fn copy(from: &str, to: &str) -> ToolCall {
        call("copy", json!({"from": from, "to": to}))
    }

    pub fn rename(from: &str, to: &str) -> ToolCall {
        call("rename", json!({"from": from, "to": to}))
    }
}
