//! The `sees` key: where to find the ids of what a result shows.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::schema::{Named, Path, Pattern};
use crate::data::resource::Resource;
use crate::data::text::scalar;

#[derive(Clone)]
pub(super) enum Finder {
    Arguments(Named),
    Text(String, Pattern),
    Json(String, Path),
}

impl Finder {
    /// The ids that it finds in a result.
    pub(super) fn ids<'r>(&self, text: &'r str, json: &'r Value) -> Vec<Cow<'r, str>> {
        match self {
            Self::Arguments(_) => Vec::new(),
            Self::Text(_, pattern) => pattern
                .0
                .captures_iter(text)
                .filter_map(|found| Some(found.get(1)?.as_str().into()))
                .collect(),
            Self::Json(_, path) => path.values(json).into_iter().filter_map(scalar).collect(),
        }
    }

    /// What a call showed, given its arguments and the list that [`ids`](Self::ids) made.
    pub(super) fn resources(&self, arguments: &Value, ids: &Value) -> Vec<Resource> {
        match self {
            Self::Arguments(named) => named.template.expand(arguments).unwrap_or_default(),
            Self::Text(kind, _) | Self::Json(kind, _) => ids
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(scalar)
                .map(|id| Resource::new(kind, id))
                .collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    r#type: String,
    pattern: Option<Pattern>,
    path: Option<Path>,
}

impl<'de> Deserialize<'de> for Finder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TemplateOrTable)
    }
}

struct TemplateOrTable;

impl<'de> Visitor<'de> for TemplateOrTable {
    type Value = Finder;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a resource template, or a table with a `type` and a `pattern` or `path`")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Finder, E> {
        text.to_owned().try_into().map(Finder::Arguments).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Finder, A::Error> {
        let Table { r#type: kind, pattern, path } = Table::deserialize(MapAccessDeserializer::new(table))?;
        match (pattern, path) {
            _ if kind.is_empty() || kind.contains([':', '{']) => {
                Err("`type` is the part of a resource before its colon, such as \"order\"")
            }
            (Some(pattern), None) if pattern.0.captures_len() > 1 => Ok(Finder::Text(kind, pattern)),
            (Some(_), None) => Err("the pattern needs a group in parentheses, around the id"),
            (None, Some(path)) => Ok(Finder::Json(kind, path)),
            _ => Err("give either a `pattern` or a `path`"),
        }
        .map_err(A::Error::custom)
    }
}
