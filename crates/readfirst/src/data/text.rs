//! Small helpers for the text that reaches models and rows.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use serde_json::Value;

/// `text`, cut to about `limit` bytes.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    std::hint::cold_path();
    format!("{}…", &text[..text.floor_char_boundary(limit)]).into()
}

/// "a, b and c", naming at most twenty.
pub(crate) fn list(items: impl IntoIterator<Item: Display>, conjunction: &str) -> String {
    let mut items = items.into_iter();
    let mut named: Vec<_> = items.by_ref().take(20).map(|item| item.to_string()).collect();
    if let more @ 1.. = items.count() {
        named.push(format!("{more} more"));
    }
    let last = named.pop().unwrap_or_default();
    let mut text = named.join(", ");
    if !text.is_empty() {
        let _ = write!(text, " {conjunction} ");
    }
    text + &last
}

/// The text of a scalar, such that `42`, `42.0` and `"42"` agree.
pub(crate) fn scalar(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        Value::Number(number) => Some(whole(number).as_ref().unwrap_or(number).to_string().into()),
        _ => None,
    }
}

/// `number` as an integer, if it is exactly one.
pub(crate) fn whole(number: &serde_json::Number) -> Option<serde_json::Number> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match number.as_f64() {
        Some(float) if number.is_f64() => {
            (float.fract() == 0.0 && float.abs() < EXACT).then(|| (float as i64).into())
        }
        _ => Some(number.clone()),
    }
}

/// The text of every scalar inside `value`.
pub(crate) fn scalars<'v>(value: &'v Value, found: &mut Vec<Cow<'v, str>>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| scalars(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| scalars(field, found)),
        _ => found.extend(scalar(value)),
    }
}

/// The values at `path` inside `value`. Lists are looked through, and nulls left out.
pub(crate) fn at_path<'v>(value: &'v Value, path: &[impl AsRef<str>], found: &mut Vec<&'v Value>) {
    match (value, path) {
        (Value::Null, _) => {}
        (Value::Array(items), _) => items.iter().for_each(|item| at_path(item, path, found)),
        (_, []) => found.push(value),
        (_, [field, rest @ ..]) => {
            if let Some(inner) = value.get(field.as_ref()) {
                at_path(inner, rest, found);
            }
        }
    }
}
