use std::fs;
use std::path::{Path, PathBuf};

use readfirst::{Files, Gate, GateBuilder, GateError, Memory, Reply, Scope, ToolCall, Trace};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools;

/// A folder called `project`, with room beside it, and an agent at work in it.
pub struct Project {
    pub outer: TempDir,
    pub files: Files,
    pub trace: Trace,
}

impl Project {
    pub fn new() -> Self {
        Self::with(|builder| builder)
    }

    pub fn with(extend: impl FnOnce(GateBuilder) -> GateBuilder) -> Self {
        Self::inside(&std::env::temp_dir(), extend)
    }

    pub fn inside(volume: &Path, extend: impl FnOnce(GateBuilder) -> GateBuilder) -> Self {
        let outer = tempfile::tempdir_in(volume).unwrap();
        fs::create_dir(outer.path().join("project")).unwrap();
        let files = Files::open(outer.path().join("project")).unwrap().max_bytes(1 << 20);
        let builder = Gate::builder(Memory::new()).sandbox().files(files.clone()).tools(tools::all());
        Self { outer, files, trace: extend(builder).build().unwrap().trace(agent()) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.outer.path().join("project").join(name)
    }

    /// Writes as a person would, without the gate.
    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub async fn send(&self, call: ToolCall) -> Reply {
        self.trace.dispatch([call]).await.remove(0)
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.send(ToolCall::from_value(tool, &arguments)).await
    }

    pub async fn read(&self, path: &str) -> Reply {
        self.call("read_file", json!({"path": path})).await
    }

    pub async fn page(&self, path: &str, offset: usize, limit: usize) {
        ran(self.call("read_file", json!({"path": path, "offset": offset, "limit": limit})).await);
    }

    pub async fn write(&self, path: &str, content: &str) -> Reply {
        self.call("write_file", json!({"path": path, "content": content})).await
    }

    pub async fn edit(&self, path: &str, old: &str, new: &str) -> Reply {
        self.call("edit_file", json!({"path": path, "old": old, "new": new})).await
    }

    pub async fn rename(&self, from: &str, to: &str) -> Reply {
        self.call("move_file", json!({"from": from, "to": to})).await
    }
}

pub fn agent() -> Scope {
    Scope::new("agent").grant(tools::EDIT)
}

#[track_caller]
pub fn ran(reply: Reply) -> String {
    assert!(!reply.is_error(), "{}", reply.text());
    reply.into_text()
}

#[track_caller]
pub fn refused(reply: Reply, code: &str) -> GateError {
    assert_eq!(reply.refusal().map(GateError::code), Some(code), "{}", reply.text());
    reply.refusal().unwrap().clone()
}

#[track_caller]
pub fn failed(reply: Reply, words: &str) {
    assert!(reply.is_error() && reply.text().contains(words), "{}", reply.text());
}
