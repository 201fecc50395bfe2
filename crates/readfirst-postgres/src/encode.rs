//! Values as PostgreSQL can hold them.
//!
//! Neither `text` nor `jsonb` takes a NUL, and one inside `json` breaks every query that looks into
//! the column. So a NUL is stored as `␀0`, and `␀` itself as `␀␀`.

use std::borrow::Cow;
use std::time::SystemTime;

use readfirst::Id;
use readfirst::audit::Timestamp;
use readfirst::store::Seq;
use ring::digest::{Context, SHA256};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Fault;

const JSON_NUL: &str = r"\u0000";

pub(crate) fn text(text: &str) -> Cow<'_, str> {
    if text.contains(['\0', '␀']) {
        text.replace('␀', "␀␀").replace('\0', "␀0").into()
    } else {
        text.into()
    }
}

pub(crate) fn json(value: &impl Serialize) -> Result<String, Fault> {
    let json = serde_json::to_string(value)?;
    if !json.contains(JSON_NUL) && !json.contains('␀') {
        return Ok(json);
    }
    // Splitting at escaped backslashes leaves only backslashes that begin other escapes.
    let parts = json.split(r"\\").map(|part| part.replace('␀', "␀␀").replace(JSON_NUL, "␀0"));
    Ok(parts.collect::<Vec<_>>().join(r"\\"))
}

pub(crate) fn from_json<T: DeserializeOwned>(stored: &str) -> Result<T, Fault> {
    let json = stored.split("␀␀").map(|part| part.replace("␀0", JSON_NUL)).collect::<Vec<_>>().join("␀");
    let mut parser = serde_json::Deserializer::from_str(&json);
    // A value that just fitted the parser's limit lies a few levels deeper inside a row or plan.
    parser.disable_recursion_limit();
    Ok(T::deserialize(&mut parser)?)
}

/// A fixed-size key for a name of any length, apart from every other tenant's.
pub(crate) fn key(tenant: &str, name: &str) -> Id {
    let mut digest = Context::new(&SHA256);
    digest.update(&(tenant.len() as u64).to_be_bytes());
    digest.update(tenant.as_bytes());
    digest.update(name.as_bytes());
    digest.finish().as_ref().iter().take(16).fold(0, |bits, &byte| bits << 8 | u128::from(byte)).into()
}

pub(crate) fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn seq(stored: i64) -> Seq {
    Seq(stored.unsigned_abs())
}

/// `time`, or the last moment of the year 9999, which every platform and client can represent.
pub(crate) fn time(time: Timestamp) -> SystemTime {
    time.min(Timestamp::from_micros(253_402_300_799_999_999)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_text_survives_and_stays_distinct() {
        let pieces = ["", "\0", "␀", "0", "\\", "u0000", "\""];
        let mut stored = std::collections::HashMap::new();
        for n in 0..pieces.len().pow(5) {
            let original: String =
                (0..5).map(|place| pieces[n / pieces.len().pow(place) % pieces.len()]).collect();
            let encoded = json(&original).unwrap();
            assert_eq!(from_json::<String>(&encoded).unwrap(), original);
            let column = text(&original).into_owned();
            assert_eq!(serde_json::from_str::<String>(&encoded).unwrap(), column);
            assert!(!column.contains('\0'));
            assert_eq!(*stored.entry(column).or_insert(original.clone()), original);
        }
    }

    #[test]
    fn a_key_keeps_tenant_and_name_apart() {
        assert_ne!(key("a", "bc"), key("ab", "c"));
    }
}
