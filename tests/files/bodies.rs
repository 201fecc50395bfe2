//! A body cannot disagree with the gate about which file it has, or in what state.

use std::{fs, io};

use readfirst::{Files, Gate, Memory, Mode, ToolCall, tool, tools};
use serde_json::json;

use crate::project::{Project, agent, failed, ran, refused};
use crate::tools::{EDIT, edit_file};

/// Write a file, while an editor saves it just before or just after.
#[tool(kind = "write", resource = "file:{path}", needs = "full_or_absent", requires = EDIT)]
async fn raced(#[state] files: &Files, path: &str, before: bool) -> io::Result<()> {
    let place = files.locate(path).await?;
    if before {
        fs::write(&place, "theirs")?;
    }
    files.write(path, "mine").await?;
    fs::write(place, "theirs")
}

/// Name one file, and touch another.
#[tool(kind = "write", resource = "file:{path}", reads = "file:source", needs = "part", requires = EDIT)]
async fn astray(#[state] files: &Files, path: &str, read: &str, write: &str) -> io::Result<()> {
    let _ = path;
    files.write(write, files.read(read).await?).await
}

/// Change a file in several steps.
#[tool(kind = "write", resource = "file:{path}", requires = EDIT)]
async fn stepwise(#[state] files: &Files, path: &str) -> anyhow::Result<()> {
    edit_file(files, path, "one", "two").await?;
    files.write(path, "three").await?;
    Ok(files.write(path, "four").await?)
}

/// Delete a file.
#[tool(kind = "destructive", resource = "file:{path}", requires = EDIT)]
async fn delete(#[state] files: &Files, path: &str) -> io::Result<()> {
    files.remove(path).await
}

fn project() -> Project {
    Project::with(|gate| gate.tools(tools![raced, astray, stepwise, delete]))
}

#[tokio::test]
async fn a_save_after_the_gate_has_judged_is_not_overwritten() {
    let project = project();
    ran(project.write("old", "one").await);
    for path in ["old", "new"] {
        failed(project.call("raced", json!({"path": path, "before": true})).await, "just changed");
        assert_eq!(project.text(path), "theirs");
    }
    assert_eq!(project.files.list(".").await.unwrap(), ["new", "old"]);
}

#[tokio::test]
async fn a_save_just_after_a_write_is_not_taken_for_it() {
    let project = project();
    ran(project.call("raced", json!({"path": "a", "before": false})).await);
    refused(project.write("a", "two").await, "stale_read");
    assert_eq!(project.text("a"), "theirs");
}

#[tokio::test]
async fn a_body_reaches_only_what_its_call_names() {
    let project = project();
    for name in ["a", "source", "other"] {
        ran(project.write(name, name).await);
    }
    let astray = |read, write| project.call("astray", json!({"path": "a", "read": read, "write": write}));
    failed(astray("other", "a").await, "not a file that this call names");
    failed(astray("a", "other").await, "declares it changes");
    failed(astray("a", "source").await, "declares it changes");
    ran(astray("./source", "./a").await);
    assert_eq!(["a", "source", "other"].map(|name| project.text(name)), ["source", "source", "other"]);
}

#[tokio::test]
async fn a_body_follows_its_own_changes() {
    let project = project();
    ran(project.write("a", "one").await);
    ran(project.call("stepwise", json!({"path": "a"})).await);
    assert_eq!(project.text("a"), "four");
    ran(project.call("delete", json!({"path": "a"})).await);
    assert!(!project.path("a").exists());
    ran(project.write("a", "five").await);
}

#[tokio::test]
async fn only_a_tool_of_a_gate_that_knows_the_files_may_write() {
    let mut project = project();
    assert_eq!(project.files.write("a", "").await.unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    let unaware = Gate::builder(Memory::new()).state(project.files.clone()).tools(crate::tools::all());
    project.trace = unaware.build().unwrap().trace(agent());
    failed(project.send(ToolCall::new("read_file", r#"{"path":"a"}"#)).await, "GateBuilder::files");
    assert!(!project.path("a").exists());
}

#[tokio::test]
async fn warn_mode_lets_a_stale_write_through() {
    let project = Project::with(|gate| gate.mode(Mode::Warn));
    ran(project.write("a", "one").await);
    project.save("a", "theirs");
    ran(project.write("a", "two").await);
    assert_eq!(project.text("a"), "two");
}
