//! `replay` and `verify`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{HOSTILE, Ran, command, export, readfirst, run};

const MANIFEST: &str = r#"[tools]
get_order = { kind = "read", resource = "order:{id}" }
cancel_order = { kind = "write", resource = "order:{id}" }
"#;

fn folder(input: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tools.toml"), MANIFEST).unwrap();
    fs::write(folder.path().join("in"), input).unwrap();
    folder
}

fn on(input: impl AsRef<[u8]>, words: &str) -> Ran {
    readfirst(folder(input).path(), words)
}

fn conversation(tools: &[&str], id: &str) -> Value {
    let turn = |tool| {
        [
            json!({"type": "function_call", "call_id": "c", "name": tool, "arguments": json!({"id": id}).to_string()}),
            json!({"type": "function_call_output", "call_id": "c", "output": "ok"}),
        ]
    };
    tools.iter().flat_map(turn).collect()
}

fn runs() -> String {
    let (careful, blind) =
        (conversation(&["get_order", "cancel_order"], "é"), conversation(&["cancel_order"], "é"));
    format!(
        "{}\n{}\n{blind}\n",
        json!({"success": true, "input": careful}),
        json!({"id": "r2", "input": blind})
    )
}

#[test]
fn refusals_are_a_table_or_json_lines() {
    on(runs(), "replay --tools tools.toml in")
        .says(1, "TOOL CAUSE CALLS HAD RUN RUNS cancel_order not_read 2 2 2")
        .says(1, "Runs affected: 2 of 3 (66.7%) successful runs: 0 of 1 (0.0%)");
    on(runs(), "replay --tools tools.toml --explain in")
        .says(1, "in:2: call 0 to cancel_order: not_read: order:é has");
    let line = |run| json!({"file": "in", "run": run, "call": 0, "tool": "cancel_order", "code": "not_read"});
    assert_eq!(
        on(runs(), "replay --tools tools.toml --json in").json(1),
        [line(json!("r2")), line(json!(3))]
    );
}

#[test]
fn a_json_list_of_conversations_is_read_like_one_a_line() {
    let list: Value = runs().lines().map(|line| line.parse::<Value>().unwrap()).collect();
    let replay = |input: String| on(input, "replay --tools tools.toml --json in").json(1);
    assert_eq!(replay(format!("{list:#}")), replay(runs()));
    on("[[], [7]]", "replay --tools tools.toml in").says(2, "in:1: conversation 2: message 1");
}

#[test]
fn calls_in_another_format_do_not_pass_as_no_calls() {
    for block in [json!({"toolUse": {"name": "cancel_order"}}), json!({"type": "tool-call"})] {
        let input = json!([{"role": "user", "content": "Cancel"}, {"role": "assistant", "content": [block]}]);
        on(input.to_string(), "replay --tools tools.toml in").says(2, "message 2 has a tool call in none");
    }
}

#[test]
fn one_clean_conversation_passes_from_a_file_or_a_pipe() {
    let folder = folder(format!("{:#}", conversation(&["get_order", "cancel_order"], "1")));
    readfirst(folder.path(), "replay --tools tools.toml in").says(0, "Calls refused: 0 of 2");
    let piped = fs::File::open(folder.path().join("in")).unwrap();
    run(command(folder.path()).args(["replay", "--tools", "tools.toml", "-"]).stdin(piped)).says(0, "0 of 2");
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    let utf16 = |text: &str| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for save in [&|text: &str| windows(text).into_bytes(), &utf16] as [&dyn Fn(&str) -> Vec<u8>; 2] {
        let folder = folder(save(&runs()));
        fs::write(folder.path().join("tools.toml"), save(MANIFEST)).unwrap();
        assert_eq!(
            readfirst(folder.path(), "replay --tools tools.toml in").out,
            on(runs(), "replay --tools tools.toml in").out
        );
    }
}

#[test]
fn a_tool_that_the_manifest_lacks_is_a_finding() {
    let input = conversation(&["drop_table", HOSTILE], "1").to_string();
    on(&input, "replay --tools tools.toml in").says(1, "drop_table: the tool is not declared (calls: 1)");
    assert_eq!(on(&input, "replay --tools tools.toml --json in").says(1, "drop_table").out, "");
}

#[test]
fn a_models_text_is_shown_escaped() {
    let input = conversation(&["cancel_order"], HOSTILE).to_string();
    on(input, "replay --tools tools.toml --explain in")
        .says(1, r"order:x\u001b[2J\u0007\u009b\u202e\u000d\ny has");
}

#[test]
fn bad_input_is_named_by_file_and_line() {
    on(runs() + "{\"input\": [\n" + &runs(), "replay --tools tools.toml in")
        .says(2, "in:4: the JSON that starts here");
    on(runs() + "{\"turns\": []}", "replay --tools tools.toml in")
        .says(2, "in:4: the transcript is not a list");
    on("\n", "replay --tools tools.toml in").says(2, "in:1: there is no conversation");
    on("", "replay --tools tools.toml gone").says(2, "cannot read gone");
    on(MANIFEST.replace("write", "wirte"), "replay --tools in in").says(2, "in:3: unknown variant `wirte`");
    on(runs(), "verify in").says(2, "in:1: this is not a readfirst export");
    on("", "verify in").says(2, "in:1: there is no export");
}

#[tokio::test]
async fn an_export_with_its_read_removed_or_moved_fails() {
    let export = export().await;
    let [header, read, write] = export.lines().collect::<Vec<_>>()[..] else { panic!("{export}") };
    on(export.repeat(2), "verify in").says(0, "in: passed; traces: 2, writes that ran: 2");
    on([header, write].join("\n"), "verify in")
        .says(1, "in:2: cancel_order ran although order:1 had not been read");
    on([header, read].join("\n"), "verify in").says(1, "in:1: the export is cut off");
    on(&export[..export.len() - 9], "verify in").says(2, "in:3: the JSON that starts here is cut off");
    let faults = on([header, write, read].join("\n"), "verify --json in").json(1);
    let [fault] = &faults[..] else { panic!("{faults:?}") };
    assert_eq!(
        json!([fault["file"], fault["line"], fault["resource"], fault["code"]]),
        json!(["in", 2, "order:1", "not_read"])
    );
}
