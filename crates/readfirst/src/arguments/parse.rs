//! Step 2: the model's text becomes the tool's arguments, or is refused. Nothing is repaired.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::coerce::{Coercer, Mismatch};
use super::strict;
use crate::data::declaration::Declaration;
use crate::data::error::GateError;
use crate::data::text::clip;

pub(crate) struct Parser<'a> {
    pub(crate) tool: &'a Declaration,
    /// Whether serde alone would let a repeated key through.
    pub(crate) open: bool,
    pub(crate) max_bytes: usize,
}

impl Parser<'_> {
    /// Well-formed arguments go straight into `A`. The rest are coerced first, and serde has the
    /// last word on them.
    pub(crate) fn typed<'t, A: Deserialize<'t>>(&self, text: &'t str) -> Result<A, Box<GateError>> {
        if !self.open
            && text.len() <= self.max_bytes
            && text.starts_with('{')
            && let Ok(arguments) = serde_json::from_str(text)
        {
            return Ok(arguments);
        }
        self.coerced_to(text)
    }

    #[cold]
    fn coerced_to<'t, A: Deserialize<'t>>(&self, text: &str) -> Result<A, Box<GateError>> {
        let (value, fit) = self.coerced(text)?;
        serde_path_to_error::deserialize(value).map_err(|error| self.rejected(fit, &error))
    }

    /// For a tool that has only its schema.
    pub(crate) fn untyped(&self, text: &str) -> Result<Value, Box<GateError>> {
        let (value, fit) = self.coerced(text)?;
        fit.map(|()| value).map_err(|mismatch| self.mismatched(mismatch))
    }

    fn coerced(&self, text: &str) -> Result<(Value, Result<(), Mismatch>), Box<GateError>> {
        if text.len() > self.max_bytes {
            return Err(self.oversized(text));
        }
        let mut value = match self.json(text)? {
            Value::String(inner) => self.json(&inner)?,
            value => value,
        };
        match value {
            Value::Null => value = Map::new().into(),
            Value::Object(_) => {}
            _ => return Err(self.invalid(None, "they must be a JSON object".into())),
        }
        let fit = Coercer::run(&self.tool.schema, &mut value, text.len());
        Ok((value, fit))
    }

    fn json(&self, text: &str) -> Result<Value, Box<GateError>> {
        if text.trim().is_empty() {
            return Ok(Value::Null);
        }
        strict::parse(text).map_err(|error| match error.classify() {
            serde_json::error::Category::Eof => {
                self.invalid(None, "the JSON is cut off, so send it again, whole".into())
            }
            // Its text quotes the key.
            serde_json::error::Category::Data if !self.tool.redacted.is_empty() => {
                self.invalid(None, format!("a key is given twice, before column {}", error.column()))
            }
            _ => self.invalid(None, format!("they cannot be read as JSON ({error})")),
        })
    }

    fn oversized(&self, text: &str) -> Box<GateError> {
        let limit = format!("over the limit of {} bytes", self.max_bytes);
        // Finding the field takes a pass over the text, which is not worth it for a flood.
        let fields = (text.len() / 4 <= self.max_bytes)
            .then(|| serde_json::from_str::<BTreeMap<&str, &RawValue>>(text).ok());
        match fields.flatten().into_iter().flatten().max_by_key(|(_, value)| value.get().len()) {
            Some((field, _)) => {
                let field = clip(field, 64);
                self.invalid(Some(field.to_string()), format!("`{field}` takes them {limit}"))
            }
            None => self.invalid(None, format!("they are {limit}")),
        }
    }

    fn rejected(
        &self,
        fit: Result<(), Mismatch>,
        error: &serde_path_to_error::Error<serde_json::Error>,
    ) -> Box<GateError> {
        if let Err(mismatch) = fit {
            return self.mismatched(mismatch);
        }
        let field = clip(&error.path().to_string(), 200).into_owned();
        let parameter = field.split(['.', '[']).next().unwrap_or_default();
        if self.tool.redacts(parameter) {
            return self.invalid(Some(parameter.into()), format!("`{parameter}` is not an accepted value"));
        }
        let problem = format!("`{field}` is not accepted ({})", clip(&error.inner().to_string(), 300));
        self.invalid(Some(field), problem)
    }

    fn mismatched(&self, mismatch: Mismatch) -> Box<GateError> {
        let (field, problem) = mismatch.describe(|parameter| self.tool.redacts(parameter));
        self.invalid(Some(field), problem)
    }

    #[cold]
    pub(crate) fn invalid(&self, field: Option<String>, problem: String) -> Box<GateError> {
        GateError::InvalidArguments { tool: self.tool.name.to_string(), field, problem }.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        count: i64,
        name: String,
        tags: Vec<u32>,
        flag: Option<bool>,
        next: Option<Box<Sample>>,
    }

    fn parse(text: &str) -> Result<Sample, Box<GateError>> {
        let tool = Declaration { schema: super::super::schema::of::<Sample>(), ..Declaration::default() };
        Parser { tool: &tool, open: false, max_bytes: 1 << 20 }.typed(text)
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn quoting_any_fields_changes_nothing(count: i64, name: String, tags: Vec<u32>, flag: Option<bool>, quoted: [bool; 4]) {
            let leaf = Sample { count, name: name.clone(), tags: vec![], flag, next: None };
            let sample = Sample { count, name, tags, flag, next: Some(Box::new(leaf)) };
            let mut sent = json!(sample);
            for (field, quote) in ["count", "tags", "flag", "next"].into_iter().zip(quoted) {
                if quote && !sent[field].is_null() {
                    sent[field] = sent[field].to_string().into();
                }
            }
            prop_assert_eq!(parse(&sent.to_string()), Ok(sample));
        }

        #[test]
        fn damaged_text_is_refused_or_read_as_a_fixed_point(at in 0_usize..60, cut in 0_usize..4, noise in r#"[\[\]{}",:0-9.e\\u-]{0,4}"#) {
            let mut text = r#"{"count":"12","name":"n\u00e9","tags":[1,2.0],"flag":true,"next":null}"#.to_owned();
            text.replace_range(at..at + cut, &noise);
            match parse(&text) {
                Ok(sample) => prop_assert_eq!(parse(&json!(sample).to_string()), Ok(sample)),
                Err(error) => prop_assert_eq!(error.code(), "invalid_arguments"),
            }
        }
    }
}
