use proptest::prelude::*;
use readfirst::replay::Replay;
use serde_json::{Value, json};

use crate::desk::{chat, codes, seeded};

const MANIFEST: &str = r#"version = 1
failed = { pattern = '^Oops', path = "error" }

[tools.get]
kind = "read"
resource = "order:{id}"

[tools.peek]
kind = "read"
resource = "order:{id}"
partial = true
failed = { pattern = "^none$" }

[tools.search]
kind = "read"
sees = [{ type = "order", path = "orders.id" }, { type = "order", pattern = '"ref": (\d+)' }]

[tools.create]
kind = "write"
needs = "nothing"
sees = "order:{id}"

[tools.cancel]
kind = "destructive"
resource = ["order:{id}"]

[tools.mail]
kind = "write"
needs = "nothing"
reads = "order:{id}"
cited = "to.name"
preconditions = "search"
external = true
"#;

fn judge(calls: &[(&str, Value, &str)]) -> Vec<(usize, &'static str)> {
    codes(&Replay::from_manifest(MANIFEST).unwrap().run(&chat(calls)).unwrap())
}

#[test]
fn a_result_shows_what_the_manifest_says() {
    let cases = [
        ("get", "pending", None),
        ("get", r#"{"error": null}"#, None),
        ("get", r#"{"error": 0}"#, None),
        ("get", "Errors: none", None),
        ("get", "Oops", Some("not_read")),
        ("get", r#"{"error": {"code": 404}}"#, Some("not_read")),
        ("peek", "Oops is its title", Some("partial_read")),
        ("peek", "none", Some("not_read")),
        ("search", r#"{"orders": [{"id": 6}, {"id": 7.0}]}"#, None),
        ("search", r#"{"ref": 7}"#, None),
        ("search", r#"{"orders": [{"id": 77}], "id": 7}"#, Some("not_read")),
        ("create", "ok", None),
    ];
    for (tool, result, expected) in cases {
        let refused = judge(&[(tool, json!({"id": 7}), result), ("cancel", json!({"id": "7"}), "ok")]);
        assert_eq!(refused, Vec::from_iter(expected.map(|code| (1, code))), "{tool}: {result}");
    }
}

#[test]
fn preconditions_citations_reads_and_duplicates_are_judged() {
    let mail = |name: &str| ("mail", json!({"to": [{"name": name}]}), "sent");
    let search = ("search", json!({}), r#"{"owner": "Jos\u00e9"}"#);
    let about = ("mail", json!({"id": 1}), "sent");
    assert_eq!(
        judge(&[mail("Ann"), search, mail("Jos"), mail("José"), mail("José"), about]),
        [(0, "precondition_not_met"), (2, "not_cited"), (4, "duplicate"), (5, "not_read")]
    );
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let mistakes = [
        ("version = 1", "version = 2", 1, "reads version 1"),
        ("'^Oops'", "'^(Oops'", 2, "unclosed group"),
        ("partial = true", "partail = true", 11, "unknown field `partail`"),
        ("partial = true", "partial = ", 11, ""),
        ("\"destructive\"", "\"delete\"", 24, "expected one of `read`, `write`, `destructive`"),
        ("kind = \"destructive\"\n", "", 23, "missing field `kind`"),
        ("[\"order:{id}\"]", "[\"order:{id\"]", 25, "never closed"),
        ("resource = [\"order:{id}\"]", "", 23, "must name its `resource`"),
        ("[\"order:{id}\"]", "7", 25, "a string or a list"),
        (r"(\d+)", r"\d+", 16, "needs a group"),
        ("\"orders.id\"", "\"orders[*].id\"", 16, "joined by dots"),
        (", path = \"orders.id\"", "", 16, "either a `pattern` or a `path`"),
        ("= \"search\"", "= \"serch\"", 27, "`serch` is not a registered tool"),
        ("[tools.peek]", "[tools.get]", 8, "duplicate key"),
        (MANIFEST, "", 1, "declares no tool"),
    ];
    for (right, wrong, line, cause) in mistakes {
        let error = Replay::from_manifest(&MANIFEST.replace(right, wrong)).unwrap_err();
        assert!(error.line == line && error.problem.contains(cause), "{wrong}: {error}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_damaged_manifest_works_or_names_one_of_its_lines(
        at in 0..MANIFEST.len() - 4, cut in 0_usize..4, noise in r#"[\[\]{}"'=.,:(\\a0é\n]{0,3}"#,
    ) {
        let mut text = MANIFEST.to_owned();
        text.replace_range(at..at + cut, &noise);
        let blind = chat(&[("cancel", json!({"id": 1}), "ok")]);
        match Replay::from_manifest(&text) {
            Ok(replay) => prop_assert!(!replay.run(&blind).unwrap().is_clean()),
            Err(error) => prop_assert!((1..=text.lines().count() + 1).contains(&error.line)),
        }
    }
}
