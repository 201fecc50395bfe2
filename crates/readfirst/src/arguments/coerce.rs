//! Brings a value to the type that its schema asks for, where that loses nothing.

use serde_json::{Map, Number, Value};

use super::schema::{branches, resolve, types};
use super::strict;
use crate::data::text::{clip, list, whole};

/// The first place where a value does not fit. It never quotes the value, which may be a secret.
#[derive(Debug)]
pub(super) struct Mismatch {
    /// From the innermost field outwards.
    path: Vec<Step>,
    problem: String,
}

#[derive(Debug)]
enum Step {
    Item(usize),
    Field(String),
    /// One that the schema does not name, so it is the model's own text.
    Key(String),
}

impl Mismatch {
    fn new(problem: impl Into<String>) -> Self {
        Self { path: Vec::new(), problem: problem.into() }
    }

    fn inside(mut self, step: Step) -> Self {
        self.path.push(step);
        self
    }

    /// The field's path, and a sentence. Keys are left out inside a parameter that `is_secret`.
    pub(super) fn describe(self, is_secret: impl Fn(&str) -> bool) -> (String, String) {
        let secret = matches!(self.path.last(), Some(Step::Field(parameter)) if is_secret(parameter));
        let write = |step| match step {
            Step::Item(index) => format!("[{index}]"),
            Step::Key(_) if secret => ".*".into(),
            Step::Field(name) | Step::Key(name) => format!(".{name}"),
        };
        let path: String = self.path.into_iter().rev().map(write).collect();
        let field = path.strip_prefix('.').unwrap_or(&path).to_owned();
        let problem = format!("`{field}` {}", self.problem);
        (field, problem)
    }
}

pub(super) struct Coercer<'s> {
    root: &'s Value,
    /// Trying the branches of nested unions multiplies work, so the work is counted.
    budget: usize,
}

/// Strings that hold JSON nest past the parser's own limit, which is the same.
const MAX_DEPTH: usize = 128;

impl<'s> Coercer<'s> {
    pub(super) fn run(root: &'s Value, value: &mut Value, bytes: usize) -> Result<(), Mismatch> {
        Self { root, budget: 10_000 + 16 * bytes }.fit(root, value, 0)
    }

    fn fit(&mut self, schema: &'s Value, value: &mut Value, depth: usize) -> Result<(), Mismatch> {
        self.budget = self.budget.saturating_sub(1);
        if self.budget == 0 || depth > MAX_DEPTH {
            return Err(Mismatch::new("is nested too deeply"));
        }
        let schema = resolve(self.root, schema);
        let wanted = types(schema);
        if wanted.clone().next().is_some() && !wanted.clone().any(|name| is(value, name)) {
            let converted = wanted.clone().find_map(|name| convert(value, name));
            let expected = || list(wanted.filter(|name| *name != "null").map(a), "or");
            *value = converted.ok_or_else(|| Mismatch::new(format!("must be {}", expected())))?;
        }
        if let Some(branches) = branches(schema) {
            self.union(branches, value, depth)?;
        }
        match value {
            Value::Object(fields) => self.object(schema, fields, depth),
            Value::Array(items) => self.array(schema, items, depth),
            _ => bounds(schema, value),
        }
    }

    // Every item or field is coerced even after one fails, since serde may accept what the schema does not.
    fn array(&mut self, schema: &'s Value, items: &mut [Value], depth: usize) -> Result<(), Mismatch> {
        let mut first = Ok(());
        for (index, item) in items.iter_mut().enumerate() {
            let fitted =
                self.fit(schema["prefixItems"].get(index).unwrap_or(&schema["items"]), item, depth + 1);
            first = first.and_then(|()| fitted.map_err(|mismatch| mismatch.inside(Step::Item(index))));
        }
        first
    }

    fn object(
        &mut self,
        schema: &'s Value,
        fields: &mut Map<String, Value>,
        depth: usize,
    ) -> Result<(), Mismatch> {
        let known = schema["properties"].as_object();
        let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let names = || match known.filter(|known| !known.is_empty()) {
            Some(known) => {
                format!("the fields are {}", list(known.keys().map(|name| format!("`{name}`")), "and"))
            }
            None => "there are no fields".to_owned(),
        };
        let at = |name: &str, mismatch: Mismatch| {
            let step = if schema["properties"].get(name).is_some() { Step::Field } else { Step::Key };
            mismatch.inside(step(clip(name, 64).into_owned()))
        };
        let mut first = None;
        fields.retain(|name, value| {
            let declared = known.and_then(|known| known.get(name));
            let fitted = match declared.unwrap_or(&schema["additionalProperties"]) {
                Value::Bool(false) if first.is_some() => return true,
                Value::Bool(false) => Err(Mismatch::new(format!("is not a field; {}", names()))),
                inner => self.fit(inner, value, depth + 1),
            };
            // Strict modes make a model write null for a field that it means to leave out.
            let left_out =
                fitted.is_err() && value.is_null() && declared.is_some() && required().all(|r| r != name);
            if let (Err(mismatch), false) = (fitted, left_out) {
                first.get_or_insert(at(name, mismatch));
            }
            !left_out
        });
        let missing = || required().find(|name| !fields.contains_key(*name));
        first
            .or_else(|| Some(at(missing()?, Mismatch::new(format!("is missing; {}", names())))))
            .map_or(Ok(()), Err)
    }

    /// Takes a branch that the value fits as it is, or else the first that it can be brought to.
    fn union(&mut self, branches: &'s [Value], value: &mut Value, depth: usize) -> Result<(), Mismatch> {
        let possible = |branch: &&Value| {
            (branch["type"] != "null" || value.is_null()) && !other_variant(resolve(self.root, branch), value)
        };
        let possible: Vec<_> = branches.iter().filter(possible).collect();
        if let [only] = possible[..] {
            return self.fit(only, value, depth + 1);
        }
        let (mut coerced, mut deepest) = (None, None::<Mismatch>);
        let size = size(value);
        for branch in possible {
            self.budget = self.budget.saturating_sub(size);
            if self.budget == 0 {
                break;
            }
            let mut trial = value.clone();
            match self.fit(branch, &mut trial, depth + 1) {
                Ok(()) if trial == *value => return Ok(()),
                Ok(()) => drop(coerced.get_or_insert(trial)),
                Err(mismatch) if mismatch.path.len() > deepest.as_ref().map_or(0, |m| m.path.len()) => {
                    deepest = Some(mismatch)
                }
                Err(_) => {}
            }
        }
        *value = coerced.ok_or_else(|| {
            deepest.unwrap_or_else(|| Mismatch::new("has none of the forms that its schema allows"))
        })?;
        Ok(())
    }
}

/// What it costs to copy `value`, in the units of the budget.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 8,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() / 8 + size(field)).sum(),
        _ => 0,
    }
}

/// Whether `value` carries the tag of another variant than `branch`.
fn other_variant(branch: &Value, value: &Value) -> bool {
    let mut fields = branch["properties"].as_object().into_iter().flatten();
    fields.any(|(name, field)| {
        field["const"].is_string() && value[name].is_string() && field["const"] != value[name]
    })
}

fn is(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

fn convert(value: &Value, name: &str) -> Option<Value> {
    match (value, name) {
        (Value::Number(number), "integer") => whole(number).map(Value::Number),
        (Value::Number(number), "string") => whole(number).map(|number| number.to_string().into()),
        (Value::String(text), "integer") => {
            let (digits, fraction) = text.split_once('.').unwrap_or((text, "0"));
            let number = digits.parse::<Number>().ok().filter(|number| !number.is_f64());
            number.filter(|_| fraction.bytes().all(|digit| digit == b'0')).map(Value::Number)
        }
        (Value::String(text), "number" | "boolean" | "array" | "object") => {
            strict::parse(text).ok().filter(|inner| is(inner, name))
        }
        _ => None,
    }
}

fn bounds(schema: &Value, value: &Value) -> Result<(), Mismatch> {
    let allowed =
        schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref));
    if let Some(allowed) = allowed.filter(|allowed| !allowed.contains(value)) {
        return Err(Mismatch::new(format!("must be {}", list(allowed, "or"))));
    }
    let Some(number) = value.as_f64() else { return Ok(()) };
    match (&schema["minimum"], &schema["maximum"]) {
        (least, _) if least.as_f64().is_some_and(|least| number < least) => {
            Err(Mismatch::new(format!("must be at least {least}")))
        }
        (_, most) if most.as_f64().is_some_and(|most| number > most) => {
            Err(Mismatch::new(format!("must be at most {most}")))
        }
        _ => Ok(()),
    }
}

fn a(name: &str) -> String {
    format!("{} {name}", if name.starts_with(['a', 'i', 'o']) { "an" } else { "a" })
}
