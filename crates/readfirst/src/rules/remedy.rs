//! Which read would show a resource.

use serde_json::{Map, Value};

use crate::arguments::schema::{resolve, types};
use crate::data::declaration::{Declaration, Hook};
use crate::data::message::ToolCall;
use crate::data::resource::Resource;
use crate::data::template::Template;

/// Whether a result of `tool` could show resources of this type. A hook may show any.
pub(crate) fn may_show(tool: &Declaration, kind: &str) -> bool {
    tool.has(Hook::Sees) || (!tool.kind.writes() && tool.has(Hook::Resource)) || names(tool, kind)
}

/// Whether `tool` is a read with a template for this type.
pub(crate) fn names(tool: &Declaration, kind: &str) -> bool {
    !tool.kind.writes() && tool.resources.iter().any(|template| template.kind() == kind)
}

/// The call to the read `tool` that names `resource`, if that settles every required argument.
pub(crate) fn call_for(tool: &Declaration, resource: &Resource) -> Option<ToolCall> {
    let required = || tool.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut candidates = tool.resources.iter().filter_map(|template| arguments(tool, template, resource));
    let arguments = candidates.find(|arguments| required().all(|name| arguments.contains_key(name)))?;
    Some(ToolCall::from_value(&tool.name, &arguments.into()))
}

fn arguments(tool: &Declaration, template: &Template, resource: &Resource) -> Option<Map<String, Value>> {
    let mut arguments = Value::from(Map::new());
    for (slot, id) in template.slots.iter().zip(template.unfill(resource)?) {
        let path: Vec<_> =
            std::iter::once(&slot.parameter).chain(&slot.path).map(|field| field.as_str()).collect();
        place(&tool.schema, &tool.schema, &mut arguments, &path, id)?;
    }
    arguments.as_object().cloned()
}

/// Puts `id` at `path`, in the shape that the schema asks for.
fn place(root: &Value, schema: &Value, spot: &mut Value, path: &[&str], id: String) -> Option<()> {
    let schema = resolve(root, schema);
    if let (Some(items), false) = (schema.get("items"), spot.is_object()) {
        if !spot.is_array() {
            *spot = vec![Value::Null].into();
        }
        let items = Some(resolve(root, items)).filter(|items| items.get("items").is_none())?;
        return place(root, items, spot.get_mut(0)?, path, id);
    }
    let Some((field, rest)) = path.split_first() else {
        let quoted = types(schema).next().is_none() || types(schema).any(|name| name == "string");
        *spot = if quoted { id.into() } else { serde_json::from_str(&id).ok()? };
        return Some(());
    };
    if spot.is_null() {
        *spot = Map::new().into();
    }
    place(
        root,
        &schema["properties"][field],
        spot.as_object_mut()?.entry(*field).or_insert(Value::Null),
        rest,
        id,
    )
}
