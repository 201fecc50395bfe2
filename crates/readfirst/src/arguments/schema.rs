//! JSON Schemas: made from a signature, walked, and made portable.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub(crate) fn of<T: JsonSchema>() -> Value {
    SchemaSettings::draft2020_12().for_deserialize().into_generator().into_root_schema_for::<T>().to_value()
}

/// Follows `$ref`s. One that leads nowhere, or in a circle, allows anything.
pub(crate) fn resolve<'s>(root: &'s Value, mut schema: &'s Value) -> &'s Value {
    for _ in 0..16 {
        match schema["$ref"].as_str() {
            None => return schema,
            Some(target) => schema = lookup(root, target),
        }
    }
    &Value::Null
}

fn lookup<'s>(root: &'s Value, target: &str) -> &'s Value {
    target.strip_prefix('#').and_then(|pointer| root.pointer(pointer)).unwrap_or(&Value::Null)
}

pub(crate) fn types(schema: &Value) -> impl Iterator<Item = &str> + Clone {
    let names = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    names.iter().filter_map(Value::as_str)
}

pub(crate) fn branches(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// Whether some value could stand at `path`, looking through lists and unions.
pub(crate) fn has_path(root: &Value, schema: &Value, path: &[impl AsRef<str>], depth: usize) -> bool {
    let schema = resolve(root, schema);
    let ([field, rest @ ..], Some(depth)) = (path, depth.checked_sub(1)) else { return true };
    if let Some(branches) = branches(schema) {
        return branches.iter().any(|branch| has_path(root, branch, path, depth));
    }
    match (schema.get("items"), schema.get("properties")) {
        (Some(items), _) => has_path(root, items, path, depth),
        (_, Some(fields)) => {
            fields.get(field.as_ref()).is_some_and(|inner| has_path(root, inner, rest, depth))
        }
        _ => {
            schema["additionalProperties"] != false
                && (types(schema).any(|name| name == "object") || schema.get("type").is_none())
        }
    }
}

/// Whether the arguments may hold a map or a free-form value. Unlike a struct, those let a
/// repeated key silently replace the first.
pub(crate) fn is_open(schema: &Value) -> bool {
    let mut open = false;
    walk(schema, &mut |node| {
        let described =
            ["type", "$ref", "anyOf", "oneOf", "enum", "const"].iter().any(|key| node.get(key).is_some());
        let extra = node.get("additionalProperties").is_some_and(|extra| extra != false);
        open |= !described || extra || node.get("patternProperties").is_some();
    });
    open
}

fn walk(schema: &Value, visit: &mut impl FnMut(&Value)) {
    visit(schema);
    let maps = ["properties", "$defs"].iter().filter_map(|key| schema[key].as_object()).flat_map(Map::values);
    let lists =
        ["anyOf", "oneOf", "allOf", "prefixItems"].iter().filter_map(|key| schema[key].as_array()).flatten();
    for inner in maps.chain(lists).chain(schema.get("items")) {
        walk(inner, visit);
    }
}

/// The schema in the subset that every provider takes.
pub(crate) fn portable(root: &Value) -> Value {
    let mut schema = simplify(root, root, &mut vec!["#"]);
    schema.remove("description");
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    schema.into()
}

fn simplify<'s>(root: &'s Value, schema: &'s Value, inside: &mut Vec<&'s str>) -> Map<String, Value> {
    let mut out = match schema["$ref"].as_str() {
        Some(target) if inside.contains(&target) => Map::from_iter([("type".into(), "object".into())]),
        Some(target) => {
            inside.push(target);
            let inlined = simplify(root, lookup(root, target), inside);
            inside.pop();
            inlined
        }
        None => Map::new(),
    };
    if let Some(branches) = branches(schema) {
        let present = branches.iter().filter(|branch| branch["type"] != "null");
        out.extend(union(present.map(|branch| simplify(root, branch, inside)).collect()));
    }
    for (key, value) in schema.as_object().into_iter().flatten() {
        let mut inner = |schema| Value::from(simplify(root, schema, inside));
        let (key, value) = match (key.as_str(), value) {
            ("$schema" | "$defs" | "definitions" | "$ref" | "title" | "anyOf" | "oneOf", _)
            | ("default", Value::Null) => continue,
            ("format", _) if types(schema).any(|name| name == "integer" || name == "number") => continue,
            ("const", _) => ("enum", json!([value])),
            ("enum", Value::Array(all)) => {
                ("enum", all.iter().filter(|one| !one.is_null()).cloned().collect())
            }
            ("type", Value::Array(_)) => {
                match &types(schema).filter(|name| *name != "null").collect::<Vec<_>>()[..] {
                    [one] => ("type", json!(one)),
                    several => ("anyOf", several.iter().map(|name| json!({"type": name})).collect()),
                }
            }
            (key @ ("properties" | "patternProperties"), Value::Object(fields)) => {
                (key, fields.iter().map(|(name, field)| (name.clone(), inner(field))).collect())
            }
            (key @ ("prefixItems" | "allOf"), Value::Array(items)) => {
                (key, items.iter().map(inner).collect())
            }
            (key @ "items", _) | (key @ "additionalProperties", Value::Object(_)) => (key, inner(value)),
            (key, _) => (key, value.clone()),
        };
        out.insert(key.into(), value);
    }
    out
}

/// One branch stands for itself, and branches that are all strings become one `enum`.
fn union(mut branches: Vec<Map<String, Value>>) -> Map<String, Value> {
    if branches.len() == 1 {
        return branches.remove(0);
    }
    let names = |branch: &Map<_, Value>| {
        branch.get("enum")?.as_array().filter(|all| all.iter().all(Value::is_string)).cloned()
    };
    let Some(lists) = branches.iter().map(names).collect::<Option<Vec<_>>>() else {
        return Map::from_iter([("anyOf".into(), branches.into())]);
    };
    let mut merged =
        Map::from_iter([("type".into(), "string".into()), ("enum".into(), lists.concat().into())]);
    let note = |(branch, names): (&Map<_, Value>, &Vec<Value>)| {
        Some(format!("{}: {}", names.first()?, branch.get("description")?.as_str()?))
    };
    let notes: Vec<_> = branches.iter().zip(&lists).filter_map(note).collect();
    if !notes.is_empty() {
        merged.insert("description".into(), notes.join("\n").into());
    }
    merged
}
