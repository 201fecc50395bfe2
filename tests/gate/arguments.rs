//! Arguments as models really send them.

use std::collections::BTreeMap;

use anyhow::Result;
use readfirst::{GateError, Kind, Reply, Tool, ToolCall, Trace, tool, tools};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::shop::*;

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
struct Address {
    zip: String,
    floor: Option<u8>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
enum Payment {
    Card { last4: String },
    Points { count: u32 },
}

#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn take(
    #[state] shop: &Shop,
    count: Option<u64>,
    text: Option<&str>,
    tags: Option<Vec<i32>>,
    to: Option<Address>,
    pay: Option<Payment>,
    #[serde(default)] urgent: bool,
) -> Result<()> {
    let given = json!([count, text, tags, to, pay, urgent.then_some(true)]);
    shop.set(
        "taken",
        &given
            .as_array()
            .unwrap()
            .iter()
            .filter(|value| !value.is_null())
            .map(Value::to_string)
            .collect::<String>(),
    );
    Ok(())
}

#[tool(kind = "read")]
async fn free_form(map: BTreeMap<String, Value>) -> Result<usize> {
    Ok(map.len())
}

fn trace(shop: &Shop) -> Trace {
    shop.builder().tools(tools![take, free_form]).build().unwrap().trace(clerk())
}

fn field(reply: &Reply) -> Option<String> {
    match reply.refusal() {
        Some(GateError::InvalidArguments { field, .. }) => field.clone(),
        _ => panic!("not invalid_arguments: {}", reply.text()),
    }
}

/// What the body received, or the field that was refused.
async fn taken(arguments: &str) -> Result<String, Option<String>> {
    let shop = Shop::new();
    let reply = one(&trace(&shop), ToolCall::new("take", arguments)).await;
    assert_eq!(reply.is_error(), shop.note("taken").is_none(), "{}", reply.text());
    shop.note("taken").ok_or_else(|| field(&reply))
}

#[tokio::test]
async fn values_are_converted_where_nothing_is_lost() {
    let cases = [
        (r#"{"count":"1"}"#, "1"),
        (r#"{"count":1.0}"#, "1"),
        (r#"{"count":"18446744073709551615"}"#, "18446744073709551615"),
        (r#"{"text":"007"}"#, r#""007""#),
        (r#"{"text":42.0}"#, r#""42""#),
        (r#"{"text":"[1, 2]","count":"3"}"#, r#"3"[1, 2]""#),
        (r#"{"tags":"[1, \"-2\"]"}"#, "[1,-2]"),
        (r#"{"urgent":"true"}"#, "true"),
        (r#"{"urgent":null,"count":null}"#, ""),
        (r#""{\"count\":2}""#, "2"),
        (" \r\n{\"count\": 2}\r\n", "2"),
        ("", ""),
        ("null", ""),
        ("{}", ""),
    ];
    for (arguments, expected) in cases {
        assert_eq!(taken(arguments).await.as_deref(), Ok(expected), "{arguments}");
    }
}

#[tokio::test]
async fn structs_and_enums_are_converted_inside_and_follow_their_own_serde_rules() {
    let cases = [
        (r#"{"to":"{\"zip\":\"02134\",\"floor\":\"3\"}"}"#, json!({"zip": "02134", "floor": 3})),
        (r#"{"to":{"zip":19122,"note":"ignored"}}"#, json!({"zip": "19122", "floor": null})),
        (r#"{"pay":{"by":"points","count":"5"}}"#, json!({"by": "points", "count": 5})),
        (r#"{"pay":"{\"by\":\"card\",\"last4\":1234}"}"#, json!({"by": "card", "last4": "1234"})),
    ];
    for (arguments, expected) in cases {
        assert_eq!(
            taken(arguments).await.map(|json| json.parse::<Value>().unwrap()),
            Ok(expected),
            "{arguments}"
        );
    }
}

#[tokio::test]
async fn anything_else_is_refused_by_field_and_has_no_effect() {
    let cases = [
        (r#"{"count":"1.5"}"#, Some("count")),
        (r#"{"count":1.5}"#, Some("count")),
        (r#"{"count":-1}"#, Some("count")),
        (r#"{"count":"007"}"#, Some("count")),
        (r#"{"count":9007199254740993.0}"#, Some("count")),
        (r#"{"text":1.10}"#, Some("text")),
        (r#"{"tags":[1,"x"]}"#, Some("tags[1]")),
        (r#"{"tags":[3000000000]}"#, Some("tags[0]")),
        (r#"{"to":{"zip":"1","floor":300}}"#, Some("to.floor")),
        (r#"{"to":{}}"#, Some("to.zip")),
        (r#"{"pay":{"by":"points","count":"many"}}"#, Some("pay.count")),
        (r#"{"count":1,"dry_run":true}"#, Some("dry_run")),
        (r#"{"dry_run":null}"#, Some("dry_run")),
        (r#"{"count":1,"count":2}"#, None),
        (r#"{"count":1,"text":"cut of"#, None),
        (r#"{"count":1}{"count":2}"#, None),
        ("[1]", None),
    ];
    for (arguments, expected) in cases {
        assert_eq!(taken(arguments).await, Err(expected.map(Into::into)), "{arguments}");
    }
}

#[tokio::test]
async fn oversized_deep_and_ambiguous_arguments_are_refused() {
    assert_eq!(
        taken(&json!({"count": 1, "text": "x".repeat(5 << 20)}).to_string()).await,
        Err(Some("text".into()))
    );
    assert!(taken(&json!({"text": "x".repeat(1 << 20)}).to_string()).await.is_ok());
    let trace = trace(&Shop::new());
    for arguments in
        [format!(r#"{{"map":{{"a":{}}}}}"#, "[".repeat(100_000)), r#"{"map":{"a":1,"a":2}}"#.into()]
    {
        assert_eq!(field(&one(&trace, ToolCall::new("free_form", arguments)).await), None);
    }
}

#[tokio::test]
async fn a_number_however_written_names_one_resource() {
    let shop = Shop::new();
    shop.set("42", "new");
    let trace = trace(&shop);
    assert_eq!(code(&trace, "get_order", json!({"id": 42})).await, "ok");
    for id in [json!(42.0), json!("42")] {
        say(&trace, "annotate", json!({"id": id, "note": id.to_string()})).await;
        assert_eq!(shop.note("42").unwrap(), id.to_string());
    }
}

#[tokio::test]
async fn wrong_names_are_reported_ahead_of_an_unread_resource() {
    assert_eq!(
        say(&Shop::new().trace(), "annotate", json!({"order_id": "A", "note": "x"})).await,
        "Refused: the arguments of annotate are invalid: `order_id` is not a field; the fields are `id` and `note`. \
         Correct them and call it again."
    );
}

#[tokio::test]
async fn calls_with_one_id_or_none_each_get_a_reply_and_a_row() {
    let shop = Shop::new();
    let trace = shop.trace();
    let create = || call("create_order", json!({}));
    let replies =
        trace.dispatch([create().with_id("x"), create().with_id("x"), create(), create(), create()]).await;
    let seen: Vec<_> = replies.iter().map(|reply| (reply.id(), reply.text())).collect();
    assert_eq!(seen, [(Some("x"), "N2"), (Some("x"), "N3"), (None, "N4"), (None, "N5"), (None, "N6")]);
    assert!(shop.note("N6").is_some());
    assert!(rows(&trace).await.iter().map(|row| row.id).eq(replies.iter().map(Reply::call_id)));
}

#[tokio::test]
async fn a_tool_built_at_run_time_is_held_to_its_schema_and_the_ledger() {
    let tool = Tool::builder("rate", Kind::Write)
        .parameters(json!({
            "type": "object",
            "properties": {"id": {"type": "string"}, "stars": {"type": "integer", "maximum": 5}},
            "required": ["id", "stars"],
        }))
        .resource("order:{id}")
        .requires("edit")
        .handler(async |arguments| {
            readfirst::Call::current()
                .unwrap()
                .state::<Shop>()
                .unwrap()
                .set("stars", &arguments["stars"].to_string());
            Ok(Value::Null)
        });
    let shop = Shop::new();
    let trace = shop.builder().tools([tool]).build().unwrap().trace(clerk());
    assert_eq!(code(&trace, "rate", json!({"id": "A", "stars": 4})).await, "not_read");
    say(&trace, "get_order", json!({"id": "A"})).await;
    for bad in
        [json!({"id": "A"}), json!({"id": "A", "stars": 6}), json!({"id": "A", "stars": 1, "force": true})]
    {
        assert_eq!(code(&trace, "rate", bad).await, "invalid_arguments");
    }
    assert_eq!(shop.note("stars"), None);
    say(&trace, "rate", json!({"id": "A", "stars": "4"})).await;
    assert_eq!(shop.note("stars").unwrap(), "4");
}
