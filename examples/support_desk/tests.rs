use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::*;

struct Played {
    summary: Summary,
    refusals: Vec<Value>,
    errors: String,
}

async fn play_files(files: Vec<String>, checks: bool) -> Played {
    let (mut out, mut errors) = (Vec::new(), Vec::new());
    let summary = play(&Options { json: true, checks, files }, &mut out, &mut errors).await.unwrap();
    Played { summary, refusals: json_lines(&out), errors: String::from_utf8(errors).unwrap() }
}

fn json_lines(text: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
}

async fn play_text(domain: &str, text: &str, checks: bool) -> Played {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(domain).join("runs.jsonl");
    std::fs::create_dir(folder.path().join(domain)).unwrap();
    std::fs::write(&file, text).unwrap();
    play_files(vec![file.display().to_string()], checks).await
}

/// A run, from turns of tool, arguments and result. No call has an id, and a null result is missing.
fn run(turns: &[&[(&str, Value, Value)]]) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut messages = vec![json!({"role": "user", "content": "Hello"})];
    for turn in turns {
        let calls: Vec<_> = (turn.iter())
            .map(|(name, arguments, _)| json!({"id": null, "function": {"name": name, "arguments": text(arguments)}}))
            .collect();
        messages.push(json!({"role": "assistant", "tool_calls": calls}));
        let results = turn.iter().filter(|(.., result)| !result.is_null());
        messages.extend(results.map(|(.., result)| json!({"role": "tool", "content": text(result)})));
    }
    json!({"id": "r", "success": true, "messages": messages}).to_string()
}

impl Played {
    fn codes(&self) -> Vec<(u64, &str)> {
        self.refusals
            .iter()
            .map(|line| (line["call"].as_u64().unwrap(), line["code"].as_str().unwrap()))
            .collect()
    }
}

fn order(status: &str) -> Value {
    json!({
        "order_id": "#1", "user_id": "u", "status": status,
        "items": [{"item_id": "i1", "product_id": "p", "price": 5.0}],
        "payment_history": [{"payment_method_id": "paypal_1", "amount": 5.0}],
    })
}

fn cancel(result: Value) -> (&'static str, Value, Value) {
    ("cancel_pending_order", json!({"order_id": "#1", "reason": "no longer needed"}), result)
}

fn get_order(result: Value) -> (&'static str, Value, Value) {
    ("get_order_details", json!({"order_id": "#1"}), result)
}

#[tokio::test]
async fn untidy_calls_are_each_judged() {
    let run = run(&[
        &[("invented", json!({}), json!("Error: no such tool")), ("undeclared", json!({}), json!("fine"))],
        &[("get_order_details", json!("{\"order_id\": \"#"), json!("Error: bad JSON"))],
        &[get_order(json!("Error: not found")), get_order(Value::Null)],
        &[cancel(order("cancelled"))],
        &[get_order(order("pending")), cancel(order("cancelled"))],
        &[cancel(order("cancelled"))],
    ]);
    let played = play_text("retail", &run, false).await;
    let expected = [(0, "unknown_tool"), (2, "invalid_arguments"), (5, "not_read"), (7, "read_in_same_turn")];
    assert_eq!(played.codes(), expected);
}

#[tokio::test]
async fn a_malformed_line_is_reported_by_number_and_the_rest_are_played() {
    let run = run(&[&[cancel(order("cancelled"))]]);
    let played = play_text("retail", &format!("\u{feff}{run}\r\n\r\n{{\"id\": 1\r\n7\r\n{run}"), false).await;
    assert_eq!(played.codes(), [(0, "not_read"); 2]);
    assert!(played.errors.contains("runs.jsonl:3: ") && played.errors.contains("runs.jsonl:4: "));
    assert_eq!(played.summary.malformed, 2);
}

#[tokio::test]
async fn a_refused_booking_still_shows_its_reservation() {
    let booking = json!({
        "user_id": "u", "origin": "A", "destination": "B", "flight_type": "one_way", "cabin": "economy",
        "flights": [], "passengers": [], "payment_methods": [],
        "total_baggages": 0, "nonfree_baggages": 0, "insurance": "no",
    });
    let id = json!({"reservation_id": "R"});
    let run = run(&[&[("book_reservation", booking, id.clone())], &[("cancel_reservation", id.clone(), id)]]);
    assert_eq!(play_text("airline", &run, false).await.codes(), [(0, "not_read")]);
}

#[tokio::test]
async fn citations_and_policy_apply_only_with_checks() {
    let give_back = |method, result| {
        let arguments = json!({"order_id": "#1", "item_ids": ["i1"], "payment_method_id": method});
        ("return_delivered_order_items", arguments, result)
    };
    let run = run(&[
        &[get_order(order("delivered"))],
        &[cancel(json!("Error: not pending")), give_back("gift_card_0", json!("Error: no such card"))],
        &[give_back("paypal_1", order("return requested")), give_back("paypal_1", json!("Error: too late"))],
    ]);
    assert_eq!(play_text("retail", &run, false).await.codes(), []);
    let expected = [(1, "check_failed"), (2, "not_cited"), (4, "check_failed")];
    assert_eq!(play_text("retail", &run, true).await.codes(), expected);
}

fn runs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/runs")
}

fn recorded_files() -> Vec<String> {
    let folders = ["retail", "airline"].map(|domain| std::fs::read_dir(runs().join(domain)).unwrap());
    folders.into_iter().flatten().map(|file| file.unwrap().path().display().to_string()).collect()
}

#[tokio::test]
#[ignore = "needs ../shared and python3"]
async fn on_recorded_runs_the_refusals_are_those_of_the_reference() {
    let script = runs().join("reference.py");
    let reference =
        std::process::Command::new("python3").arg(script).args(recorded_files()).output().unwrap();
    assert!(reference.status.success());
    let mut expected = json_lines(&reference.stdout);
    expected.retain(|line| line["code"] != "not_cited");
    assert_eq!(expected.iter().filter(|line| line["code"] == "not_read").count(), 15);

    let mut played = play_files(recorded_files(), false).await;
    played.refusals.retain(|line| line["code"] != "invalid_arguments");
    assert_eq!(played.errors, "");
    assert_eq!(played.refusals, expected);
}

/// The reference knows no parameter types, so this is the one refusal that it cannot vouch for.
#[tokio::test]
#[ignore = "needs ../shared"]
async fn on_recorded_runs_no_arguments_that_a_backend_accepted_are_invalid() {
    for file in recorded_files() {
        let desk = Desk::open(if file.contains("/retail/") { "retail" } else { "airline" }, false).unwrap();
        for line in std::fs::read_to_string(&file).unwrap().lines() {
            let calls = desk.play(line.as_bytes()).await.unwrap().calls;
            for refusal in
                calls.into_iter().filter(|call| call.accepted == Some(true)).flat_map(|call| call.refusal)
            {
                assert_ne!(refusal.code(), "invalid_arguments", "{file}: {refusal}");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn on_recorded_runs_checks_stop_most_rejected_writes_and_few_good_ones() {
    let domains = play_files(recorded_files(), true).await.summary.domains;
    for (domain, tally) in &domains {
        assert!(tally.stopped.part * 100 >= tally.stopped.whole * 70, "{domain}: {}", tally.stopped);
    }
    let hindered = domains["retail"].hindered;
    assert!(hindered.whole > 0 && hindered.part * 100 <= hindered.whole, "{hindered}");
}
