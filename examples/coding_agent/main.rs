//! A scripted model works on a temporary folder, and is stopped each time it would lose something.
//!
//! `cargo run --example coding_agent`

mod tools;

use std::fs;

use readfirst::{Files, Gate, Memory, Scope, ToolCall, Trace};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let notes = folder.path().join("notes.md");
    fs::write(&notes, "# Notes\nShip on Monday.\nAsk legal first.\n")?;

    let gate = Gate::builder(Memory::new()).files(Files::open(&folder)?).tools(tools::all()).build()?;
    let trace = gate.trace(Scope::new("agent").grant(tools::EDIT));

    println!("A listing is not a read.");
    call(&trace, "list_dir", json!({"path": "."})).await;
    call(&trace, "write_file", json!({"path": "notes.md", "content": "Ship."})).await;

    println!("\nTwo lines allow an edit, but not an overwrite.");
    call(&trace, "read_file", json!({"path": "./notes.md", "limit": 2})).await;
    call(&trace, "write_file", json!({"path": "notes.md", "content": "Ship."})).await;
    call(&trace, "edit_file", json!({"path": "notes.md", "old": "Monday", "new": "Friday"})).await;

    println!("\nSomeone saves the file in an editor.");
    fs::write(&notes, "# Notes\nShip on Friday.\nLegal said yes.\n")?;
    call(&trace, "move_file", json!({"from": "notes.md", "to": "done/notes.md"})).await;
    call(&trace, "read_file", json!({"path": "notes.md"})).await;
    call(&trace, "move_file", json!({"from": "notes.md", "to": "done/notes.md"})).await;

    println!("\nNothing outside the folder can be reached.");
    call(&trace, "read_file", json!({"path": "../secrets"})).await;
    Ok(())
}

/// One model message, with one call in it.
async fn call(trace: &Trace, tool: &str, arguments: Value) {
    let call = ToolCall::from_value(tool, &arguments);
    println!("  > {call}");
    for reply in trace.dispatch([call]).await {
        println!("    {}", reply.text());
    }
}
