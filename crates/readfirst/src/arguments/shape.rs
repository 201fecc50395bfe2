//! Walks a value beside its schema, for what the JSON alone does not tell: sets from lists, and maps
//! from structs.

use serde_json::Value;

use super::schema::{branches, resolve, types};

/// Every schema that may describe one place in the arguments.
pub(super) struct Shape<'s> {
    root: &'s Value,
    schemas: Vec<&'s Value>,
}

impl<'s> Shape<'s> {
    pub(super) fn of(root: &'s Value) -> Self {
        Self::new(root, vec![root])
    }

    fn new(root: &'s Value, mut pending: Vec<&'s Value>) -> Self {
        let mut schemas = Vec::<&Value>::new();
        while let Some(schema) = pending.pop().map(|schema| resolve(root, schema)) {
            if schema.is_object() && !schemas.iter().any(|known| std::ptr::eq(*known, schema)) {
                schemas.push(schema);
                pending.extend(branches(schema).into_iter().chain(schema["allOf"].as_array()).flatten());
            }
        }
        Self { root, schemas }
    }

    fn step(&self, inner: impl Fn(&'s Value) -> &'s Value) -> Self {
        Self::new(self.root, self.schemas.iter().copied().map(inner).collect())
    }

    pub(super) fn field(&self, name: &str) -> Self {
        self.step(|schema| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]))
    }

    pub(super) fn admits_null(&self) -> bool {
        self.schemas.iter().any(|schema| types(schema).any(|name| name == "null"))
    }

    fn item(&self, index: usize) -> Self {
        self.step(|schema| schema["prefixItems"].get(index).unwrap_or(&schema["items"]))
    }

    /// Adds the keys inside `value` that are data, rather than the names of fields.
    pub(super) fn map_keys(&self, value: &Value, keys: &mut Vec<Value>) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.item(index).map_keys(item, keys);
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            if self.schemas.iter().all(|schema| schema["properties"].get(key).is_none()) {
                keys.push(key.as_str().into());
            }
            self.field(key).map_keys(field, keys);
        }
    }

    fn sort_sets(&self, value: &mut Value) {
        match value {
            _ if self.schemas.is_empty() => {}
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| self.field(name).sort_sets(field))
            }
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(index, item)| self.item(index).sort_sets(item));
                if self.schemas.iter().any(|schema| schema["uniqueItems"] == true) {
                    items.sort_by_cached_key(Value::to_string);
                }
            }
            _ => {}
        }
    }
}

/// The one text for all the ways of writing these arguments: a hash map or set serialises in an
/// order of its own each time.
pub(crate) fn canonical(schema: &Value, json: &str) -> String {
    let Ok(mut value) = serde_json::from_str::<Value>(json) else { return json.to_owned() };
    value.sort_all_objects();
    Shape::of(schema).sort_sets(&mut value);
    value.to_string()
}
