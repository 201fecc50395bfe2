use std::collections::{BTreeMap, BTreeSet};

use readfirst::provider::{Format, FormatError};
use readfirst::{Gate, Memory, Scope, Tool, ToolCall, ToolSpec, Trace, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Line {
    sku: String,
    #[serde(default)]
    gift: bool,
    /// How soon.
    speed: Option<Speed>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Speed {
    Slow,
    Fast,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "by")]
enum Payment {
    Cash,
    Card {
        number: String,
        #[serde(default)]
        instalments: u8,
    },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Labelled {
    labels: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Bill {
    cents: u32,
    #[serde(flatten)]
    payment: Payment,
}

/// Price an order.
#[tool(kind = "read")]
async fn quote(lines: Vec<Line>, payment: Option<Payment>, codes: BTreeSet<String>) -> anyhow::Result<Value> {
    Ok(json!([lines, payment, codes]))
}

/// Takes nothing.
#[tool(kind = "read")]
async fn ping() -> anyhow::Result<()> {
    Ok(())
}

/// Takes a map.
#[tool(kind = "read")]
async fn map(lines: Vec<Labelled>) -> anyhow::Result<usize> {
    Ok(lines.len())
}

/// Takes a tuple.
#[tool(kind = "read")]
async fn tuple(at: Option<(u8, String)>) -> anyhow::Result<bool> {
    Ok(at.is_some())
}

/// Takes anything.
#[tool(kind = "read")]
async fn any(values: Vec<Value>) -> anyhow::Result<usize> {
    Ok(values.len())
}

/// Takes a recursive type.
#[tool(kind = "read")]
async fn tree(root: Tree) -> anyhow::Result<usize> {
    Ok(root.children.len())
}

/// Takes a flattened enum.
#[tool(kind = "read")]
async fn flattened(bill: Bill) -> anyhow::Result<u32> {
    Ok(bill.cents)
}

/// Takes a name that is not ASCII.
#[tool(kind = "read")]
async fn measure(#[serde(rename = "größe")] size: u8) -> anyhow::Result<u8> {
    Ok(size)
}

fn trace(tools: Vec<Tool>) -> Trace {
    Gate::builder(Memory::new()).tools(tools).build().unwrap().trace(Scope::new("alice"))
}

fn specs(tools: Vec<Tool>) -> Vec<ToolSpec> {
    trace(tools).tools()
}

/// The strict schema of the only tool, with `required` sorted: key order depends on the build.
fn strict(tools: Vec<Tool>) -> Value {
    fn sort(value: &mut Value) {
        if let Some(Value::Array(names)) = value.get_mut("required") {
            names.sort_by_key(Value::to_string);
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(sort),
            Value::Object(fields) => fields.values_mut().for_each(sort),
            _ => {}
        }
    }
    let specs = specs(tools);
    let chat = Format::OpenAiChatStrict.tools(&specs).unwrap()[0]["function"].take();
    let mut responses = Format::OpenAiResponsesStrict.tools(&specs).unwrap()[0].take();
    assert_eq!([&chat["strict"], &responses["strict"]], [true, true]);
    assert_eq!(chat["parameters"], responses["parameters"]);
    sort(&mut responses);
    responses["parameters"].take()
}

#[test]
fn strict_mode_closes_every_object_and_makes_optional_fields_nullable() {
    let object = |properties: Value| {
        let required: BTreeSet<_> = properties.as_object().unwrap().keys().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let (string, or_null) = (json!({"type": "string"}), json!({"type": "null"}));
    let line = object(json!({
        "sku": string,
        "gift": {"anyOf": [{"type": "boolean"}, or_null]},
        "speed": {"description": "How soon.", "anyOf": [{"type": "string", "enum": ["Slow", "Fast"]}, or_null]},
    }));
    let cash = object(json!({"by": {"type": "string", "enum": ["Cash"]}}));
    let card = object(json!({
        "by": {"type": "string", "enum": ["Card"]},
        "number": string,
        "instalments": {"anyOf": [{"type": "integer", "minimum": 0, "maximum": 255}, or_null]},
    }));
    let (nothing, lines) = (object(json!({})), json!({"type": "array", "items": line}));
    let expected = object(json!({
        "lines": lines,
        "payment": {"anyOf": [cash, card, or_null]},
        "codes": {"type": "array", "items": string},
    }));
    assert_eq!(strict(tools![quote]), expected);
    assert_eq!(strict(tools![ping]), nothing);
}

#[tokio::test]
async fn the_gate_takes_every_null_that_strict_mode_allows() {
    let arguments = json!({
        "lines": [{"sku": "mug", "gift": null, "speed": null}],
        "payment": {"by": "Card", "number": "1", "instalments": null},
        "codes": [],
    });
    let replies = trace(tools![quote]).dispatch([ToolCall::from_value("quote", &arguments)]).await;
    let expected = json!([[{"sku": "mug", "gift": false, "speed": null}], {"by": "Card", "number": "1", "instalments": 0}, []]);
    assert_eq!(replies[0].text().parse::<Value>().ok(), Some(expected), "{}", replies[0].text());
}

#[test]
fn a_type_that_strict_mode_cannot_take_is_named() {
    for (tools, start) in [
        (tools![ping, map], "tool `map`, field `lines[].labels`: OpenAI's strict mode cannot take a map"),
        (tools![tuple], "tool `tuple`, field `at`: OpenAI's strict mode cannot take a tuple"),
        (tools![any], "tool `any`, field `values[]`: OpenAI's strict mode cannot take a value of any type"),
        (
            tools![tree],
            "tool `tree`, field `root.children[]`: OpenAI's strict mode cannot take a map or a recursive",
        ),
        (
            tools![flattened],
            "tool `flattened`, field `bill`: OpenAI's strict mode cannot take a flattened enum",
        ),
    ] {
        let specs = specs(tools);
        for format in [Format::OpenAiChatStrict, Format::OpenAiResponsesStrict] {
            let error = format.tools(&specs).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
        for format in [Format::OpenAiChat, Format::OpenAiResponses, Format::Anthropic, Format::Gemini] {
            let tools = format.tools(&specs).unwrap().to_string();
            assert!(["$ref", "$defs", "$schema", "oneOf"].iter().all(|key| !tools.contains(key)), "{tools}");
        }
    }
}

#[test]
fn openai_gets_items_for_a_tuple() {
    let tools = Format::OpenAiResponses.tools(&specs(tools![tuple])).unwrap();
    let at = &tools[0]["parameters"]["properties"]["at"];
    assert_eq!(
        (&at["items"], &at["maxItems"], &at["prefixItems"][1]["type"]),
        (&json!({}), &json!(2), &json!("string"))
    );
}

#[test]
fn a_name_that_anthropic_cannot_take_is_named() {
    let error = Format::Anthropic.tools(&specs(tools![measure])).unwrap_err();
    assert!(
        matches!(error, FormatError::Unsupported { tool, field, .. } if tool == "measure" && field == "größe")
    );
}
