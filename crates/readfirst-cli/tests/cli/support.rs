use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use readfirst::store::Store;
use readfirst::{Gate, GateBuilder, Reply, Scope, ToolCall, Trace, tool, tools};
use serde_json::{Value, json};

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn command(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_readfirst"));
    command.current_dir(folder).env_remove("READFIRST_STORE").env_remove("READFIRST_SCHEMA");
    command
}

/// Runs `command`, and holds every run to the promise that it prints no control character.
pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
    assert!(!out.contains(steers) && !err.contains(steers), "{out:?} {err:?}");
    Ran { code: output.status.code().unwrap(), out, err }
}

pub fn readfirst(folder: &Path, words: &str) -> Ran {
    run(command(folder).args(words.split(' ')))
}

impl Ran {
    /// It ended with `code` and printed `words`, however they are spaced.
    #[track_caller]
    pub fn says(self, code: i32, words: &str) -> Self {
        let said = if code == 2 { self.err.clone() } else { format!("{}{}", self.out, self.err) };
        let found = said.split_whitespace().collect::<Vec<_>>().join(" ").contains(words);
        assert!(self.code == code && found, "exit {}\n{}{}", self.code, self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(self, code: i32) -> Vec<Value> {
        self.says(code, "").out.lines().map(|line| line.parse().unwrap()).collect()
    }
}

/// Clears the screen, rings the bell, and reverses what follows.
pub const HOSTILE: &str = "x\u{1b}[2J\u{7}\u{9b}\u{202e}\r\ny";

#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(id: &str) -> Result<String> {
    Ok(format!("order {id} is pending"))
}

#[tool(kind = "write", resource = "order:{id}", requires = "edit")]
async fn cancel_order(id: &str) -> Result<String> {
    Ok(format!("order {id} is cancelled"))
}

#[tool(kind = "write", resource = "order:{id}", requires = "edit")]
async fn charge(id: &str) -> Result<String> {
    bail!("charging {id} timed out")
}

#[tool(kind = "write", resource = "order:{id}", requires = "edit", approver = "finance")]
async fn refund(id: &str) -> Result<String> {
    Ok(format!("order {id} is refunded"))
}

pub fn shop(store: impl Store) -> GateBuilder {
    Gate::builder(store).tools(tools![get_order, cancel_order, charge, refund]).sandbox()
}

pub fn clerk(name: &str) -> Scope {
    Scope::new(name).tenant("acme").grant("edit")
}

pub async fn call(trace: &Trace, tool: &str, id: &str) -> Reply {
    trace.dispatch([ToolCall::from_value(tool, &json!({"id": id}))]).await.remove(0)
}

/// An export in which order 1 is read and then cancelled.
pub async fn export() -> String {
    let trace = shop(readfirst::Memory::new()).build().unwrap().trace(clerk("alice"));
    for tool in ["get_order", "cancel_order"] {
        assert!(!call(&trace, tool, "1").await.is_error());
    }
    trace.export().await.unwrap()
}
