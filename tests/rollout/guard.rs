use std::env;
use std::process::Command;

use readfirst::{Gate, Memory, Mode, Scope};

use crate::notes::{code, look, open, write};

#[tokio::test]
async fn a_test_may_read_but_not_write_unless_its_gate_is_a_sandbox() {
    for mode in [Mode::Enforce, Mode::Warn] {
        let (trace, notes) = open(Gate::builder(Memory::new()).mode(mode));
        look(&trace).await;
        let cron = trace.gate().ungrounded(Scope::new("cron").grant("edit"));
        for trace in [&trace, &cron] {
            let reply = write(trace, "edit", "x").await;
            assert!(
                code(&reply) == "not_a_sandbox" && reply.text().contains(".sandbox()"),
                "{}",
                reply.text()
            );
        }
        assert!(notes.edits().is_empty());
    }
    let (trace, notes) = open(Gate::builder(Memory::new()).sandbox());
    look(&trace).await;
    assert_eq!(code(&write(&trace, "edit", "x").await), "ran");
    assert_eq!(notes.edits(), ["x"]);
}

/// The test below runs this one again, in processes that do not look like tests.
#[tokio::test]
async fn the_guard_and_the_effect_agree() {
    let (trace, notes) = open(Gate::builder(Memory::new()));
    look(&trace).await;
    let code = code(&write(&trace, "edit", "x").await);
    assert_eq!(notes.edits().len(), usize::from(code == "ran"));
    println!("verdict: {code}");
}

#[test]
fn only_a_test_executable_started_by_cargo_is_guarded() {
    let (as_built, folder) = (env::current_exe().unwrap(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")));
    let renamed = folder.as_ref().unwrap().path().join("agent").with_extension(env::consts::EXE_EXTENSION);
    std::fs::hard_link(&as_built, &renamed).unwrap();
    for (program, by_cargo, expected) in [
        (&as_built, true, "not_a_sandbox"),
        (&as_built, false, "ran"),
        (&renamed, true, "ran"),
        (&renamed, false, "ran"),
    ] {
        let mut command = Command::new(program);
        if !by_cargo {
            command.env_remove("CARGO_MANIFEST_DIR");
        }
        let output = command.args(["the_guard_and_the_effect_agree", "--nocapture"]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && printed.contains(&format!("verdict: {expected}")), "{printed}");
    }
}

fn cargo(arguments: &str) -> String {
    // Build scripts watch the variables that cargo set for this test, and would all run again.
    let inherited = |name: &str| !name.starts_with("CARGO_PKG_") && !name.starts_with("CARGO_MANIFEST_");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env_clear().envs(env::vars().filter(|(name, _)| inherited(name)));
    let output = cargo.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs cargo, and time to build an example"]
fn cargo_run_is_not_guarded() {
    assert!(cargo("run --example sql_agent").contains("Rows changed: 1."));
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_is_guarded() {
    let printed = cargo("nextest run --test rollout --no-capture the_guard_and_the_effect_agree");
    assert!(printed.contains("verdict: not_a_sandbox"), "{printed}");
}
