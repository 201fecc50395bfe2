//! What each API asks of a schema, beyond the portable form in a [`ToolSpec`].

use serde_json::{Map, Value, json};

use super::error::FormatError;
use crate::data::declaration::ToolSpec;

/// Keywords that strict mode takes as they are. Any other only narrows or annotates a value, and is
/// left to the parsing of the arguments.
const STRICT_KEYWORDS: &[&str] = &[
    "type",
    "description",
    "enum",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
];
const STRICT_FORMATS: &[&str] =
    &["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

const ANY: &str =
    "OpenAI's strict mode cannot take a value of any type; give it a type, or turn strict mode off";
const OPEN: &str = "OpenAI's strict mode cannot take a map or a recursive type; use a list of structs, or turn strict mode off";
const TUPLE: &str = "OpenAI's strict mode cannot take a tuple; use a struct, or turn strict mode off";
const MERGED: &str =
    "OpenAI's strict mode cannot take a flattened enum; make it a field of its own, or turn strict mode off";
const NAME: &str =
    "Anthropic takes a parameter name of 1 to 64 ASCII letters, digits, `_`, `.` and `-`; rename it";

pub(super) fn openai(tool: &ToolSpec, strict: bool) -> Result<Value, FormatError> {
    if strict {
        return closed(tool, &tool.parameters, "");
    }
    let mut schema = tool.parameters.clone();
    give_items(&mut schema);
    Ok(schema)
}

pub(super) fn anthropic(tool: &ToolSpec) -> Result<&Value, FormatError> {
    let fits = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
    };
    match properties(&tool.parameters).find(|(name, _)| !fits(name)) {
        Some((name, _)) => Err(unsupported(tool, name, NAME)),
        None => Ok(&tool.parameters),
    }
}

/// OpenAI rejects an array with no `items`, which is how a tuple is written.
fn give_items(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if keywords.get("type").is_some_and(|kind| kind == "array") {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties", Value::Object(named)) => {
                named.values_mut().for_each(give_items)
            }
            ("anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(give_items)
            }
            ("items" | "additionalProperties", inner) => give_items(inner),
            _ => {}
        }
    }
}

/// `schema` for strict mode: every object closed, and every field required.
fn closed(tool: &ToolSpec, schema: &Value, path: &str) -> Result<Value, FormatError> {
    if let Some(reason) = obstacle(schema) {
        return Err(unsupported(tool, path, reason));
    }
    let kept = |(keyword, value): &(&String, &Value)| match keyword.as_str() {
        "format" => STRICT_FORMATS.iter().any(|format| *value == format),
        keyword => STRICT_KEYWORDS.contains(&keyword),
    };
    let mut strict: Value = entries(schema).filter(kept).map(|(key, value)| (key, value.clone())).collect();
    if let Some(choices) = schema["anyOf"].as_array() {
        strict["anyOf"] =
            choices.iter().map(|choice| closed(tool, choice, path)).collect::<Result<_, _>>()?;
    } else if schema["type"] == "array" {
        strict["items"] = closed(tool, &schema["items"], &format!("{path}[]"))?;
    } else if schema["type"] == "object" {
        let mut fields = Map::new();
        for (name, field) in properties(schema) {
            let field = closed(tool, field, &format!("{path}.{name}"))?;
            let required = schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
            fields.insert(name.clone(), if required { field } else { nullable(field) });
        }
        strict["required"] = fields.keys().cloned().collect();
        strict["properties"] = fields.into();
        strict["additionalProperties"] = false.into();
    }
    Ok(strict)
}

fn obstacle(schema: &Value) -> Option<&'static str> {
    let has = |keyword: &str| schema.get(keyword).is_some();
    let open = schema.get("additionalProperties").map_or(!has("properties"), |others| others != false);
    if has("allOf") || has("anyOf") && schema["type"] == "object" {
        Some(MERGED)
    } else if has("prefixItems") || schema["items"].is_array() {
        Some(TUPLE)
    } else if schema["type"] == "object" && (open || has("patternProperties")) {
        Some(OPEN)
    } else if !has("type") && !has("anyOf") && !has("enum") {
        Some(ANY)
    } else {
        None
    }
}

/// Strict mode has no optional fields: the model sends null for one that it leaves out.
fn nullable(mut field: Value) -> Value {
    let left_out = json!({"type": "null"});
    if let Some(Value::Array(choices)) = field.get_mut("anyOf") {
        if !choices.contains(&left_out) {
            choices.push(left_out);
        }
        return field;
    }
    let description = field.as_object_mut().and_then(|keywords| keywords.remove("description"));
    let mut either = json!({"anyOf": [field, left_out]});
    if let Some(description) = description {
        either["description"] = description;
    }
    either
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(&schema["properties"])
}

fn unsupported(tool: &ToolSpec, path: &str, reason: &'static str) -> FormatError {
    let field = if path.is_empty() { "(all arguments)" } else { path.strip_prefix('.').unwrap_or(path) };
    FormatError::Unsupported { tool: tool.name.clone(), field: field.into(), reason }
}
