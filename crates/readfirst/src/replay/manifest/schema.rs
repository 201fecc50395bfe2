//! The keys of a manifest. Each value is checked as it is read, so that a mistake has its own line.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use regex::Regex;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toml::Spanned;

use super::sees::Finder;
use crate::data::declaration::Kind;
use crate::data::resource::Needs;
use crate::data::template::Template;
use crate::data::text::at_path;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "version")]
    _version: Option<Version>,
    pub(super) failed: Option<Failed>,
    #[serde(default)]
    pub(super) tools: BTreeMap<Spanned<String>, Declared>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `kind`")]
pub(super) struct Declared {
    pub(super) kind: Kind,
    #[serde(default)]
    pub(super) resource: Many<Named>,
    #[serde(default)]
    pub(super) reads: Many<Named>,
    pub(super) needs: Option<Needs>,
    #[serde(default)]
    pub(super) sees: Many<Finder>,
    #[serde(default)]
    pub(super) partial: bool,
    #[serde(default)]
    pub(super) cited: Many<Path>,
    #[serde(default)]
    pub(super) preconditions: Many<String>,
    #[serde(default)]
    pub(super) external: bool,
    #[serde(default)]
    pub(super) repeatable: bool,
    pub(super) failed: Option<Failed>,
}

/// How to tell that a call failed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `pattern` or a `path`")]
pub(super) struct Failed {
    pub(super) pattern: Option<Pattern>,
    pub(super) path: Option<Path>,
}

#[derive(Deserialize)]
#[serde(try_from = "u32")]
struct Version;

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!("this manifest has version {version}, and this release reads version 1")),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Named {
    pub(super) text: String,
    pub(super) template: Template,
}

impl TryFrom<String> for Named {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let template =
            Template::parse(&text).map_err(|fault| format!("the resource {text:?} is malformed: {fault}"))?;
        Ok(Self { text, template })
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(pub(super) Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| {
            // The lines above the last draw the pattern with a caret under it.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("the pattern is not a regular expression: {cause}")
        })
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Path(pub(super) Vec<String>);

impl Path {
    pub(super) fn values<'v>(&self, json: &'v Value) -> Vec<&'v Value> {
        let mut found = Vec::new();
        at_path(json, &self.0, &mut found);
        found
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.split('.').any(|field| field.is_empty() || field == "$" || field.contains(['[', '*'])) {
            return Err(format!(
                "the path {text:?} must be field names joined by dots, as in \"orders.id\"; lists are looked through"
            ));
        }
        Ok(Self(text.split('.').map(Into::into).collect()))
    }
}

/// One value, or a list of them.
pub(super) struct Many<T>(pub(super) Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

// An untagged enum would swallow the error that says what is wrong with the value.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrList<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrList<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(StrDeserializer::new(text)).map(|one| vec![one])
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        deserializer.deserialize_any(OneOrList(PhantomData)).map(Self)
    }
}
