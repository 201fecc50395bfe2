//! Resource templates: `"order:{id}"`, `"doc:{folder}/{name}"`, `"flight:{legs.number}"`.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value;
use smol_str::{SmolStr, SmolStrBuilder};

use super::resource::Resource;
use super::text::{at_path, scalar};

/// The most resources that one call may name.
pub(crate) const MAX_RESOURCES: usize = 10_000;

const MAX_KEY_BYTES: usize = 4096;

#[derive(Debug, Clone)]
pub(crate) struct Template {
    head: SmolStr,
    pub(crate) slots: Vec<Slot>,
    /// False where the resource type reads the joined id as one path.
    pub(crate) escapes: bool,
}

/// A placeholder and the literal text after it.
#[derive(Debug, Clone)]
pub(crate) struct Slot {
    pub(crate) parameter: SmolStr,
    pub(crate) path: Vec<SmolStr>,
    tail: SmolStr,
}

impl Template {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut pieces = text.split('{');
        let head = pieces.next().unwrap_or_default();
        let slots: Vec<Slot> = pieces.map(Slot::parse).collect::<Result<_, _>>()?;
        let named = head.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        if !named || head.contains('}') || !(slots.is_empty() || head.contains(':')) {
            return Err("it must start with a type, as in \"order:{id}\"".into());
        }
        let separates = |c: char| !c.is_alphanumeric() && c != '%' && c.is_ascii();
        if slots.iter().rev().skip(1).any(|slot| !slot.tail.starts_with(separates)) {
            return Err("put a separator such as `/` between its placeholders".into());
        }
        Ok(Self { head: head.into(), slots, escapes: true })
    }

    pub(crate) fn kind(&self) -> &str {
        self.head.split(':').next().unwrap_or_default()
    }

    /// The one resource that the template names, if each placeholder is a parameter whose text
    /// `plain` has at hand.
    pub(crate) fn fill_plain<'a>(&self, plain: impl Fn(&str) -> Option<&'a str>) -> Option<Resource> {
        self.join(|_, slot| plain(&slot.parameter).filter(|_| slot.path.is_empty()))
    }

    /// The resource that one value for each placeholder names.
    pub(crate) fn fill(&self, values: &[impl AsRef<str>]) -> Option<Resource> {
        self.join(|index, _| values.get(index).map(AsRef::as_ref))
    }

    /// Every value but the last has the separator after it percent-encoded, so that distinct
    /// values never make one key.
    #[inline]
    fn join<'a>(&self, value: impl Fn(usize, &Slot) -> Option<&'a str>) -> Option<Resource> {
        let mut key = SmolStrBuilder::new();
        key.push_str(&self.head);
        for (index, slot) in self.slots.iter().enumerate() {
            let mut rest = value(index, slot)?;
            if let Some(separator) = self.separator(index) {
                while let Some(at) = rest.bytes().position(|byte| byte == separator || byte == b'%') {
                    std::hint::cold_path();
                    let _ = write!(key, "{}%{:02X}", &rest[..at], rest.as_bytes()[at]);
                    rest = &rest[at + 1..];
                }
            }
            key.push_str(rest);
            if !slot.tail.is_empty() {
                key.push_str(&slot.tail);
            }
        }
        Some(Resource::from_key(key.finish()))
    }

    fn separator(&self, index: usize) -> Option<u8> {
        let escaped = self.escapes && index + 1 < self.slots.len();
        self.slots[index].tail.bytes().next().filter(|_| escaped)
    }

    /// The values that [`fill`](Self::fill) would turn into `resource`.
    pub(crate) fn unfill(&self, resource: &Resource) -> Option<Vec<String>> {
        let mut rest = resource.as_str().strip_prefix(self.head.as_str())?;
        let mut values = Vec::new();
        for (index, slot) in self.slots.iter().enumerate() {
            let value;
            (value, rest) = if index + 1 == self.slots.len() {
                (rest.strip_suffix(slot.tail.as_str())?, "")
            } else {
                rest.split_once(slot.tail.as_str())?
            };
            values.push(match self.separator(index) {
                Some(c) => {
                    value.replace(&format!("%{:02X}", c), &char::from(c).to_string()).replace("%25", "%")
                }
                None => value.to_owned(),
            });
        }
        (self.fill(&values)? == *resource).then_some(values)
    }

    /// Every resource that `arguments` name. Placeholders that reach into one list advance together.
    pub(crate) fn expand(&self, arguments: &Value) -> Result<Vec<Resource>, String> {
        let pending: Vec<_> = (0..self.slots.len()).map(|slot| (slot, 0)).collect();
        let rows = self.bind(arguments, &pending)?;
        for row in &rows {
            within_key_limit(row.iter().map(|(_, value)| value.len()).sum())?;
        }
        let fill = |mut row: Row<'_>| {
            row.sort_unstable();
            self.fill(&row.into_iter().map(|(_, value)| value).collect::<Vec<_>>())
        };
        Ok(rows.into_iter().filter_map(fill).collect())
    }

    /// Binds each `(slot, depth)` of `pending`, all of whose paths have led to `value`.
    fn bind<'v>(&self, value: &'v Value, pending: &[(usize, usize)]) -> Result<Vec<Row<'v>>, String> {
        let step = |&(slot, depth): &(usize, usize)| self.slots[slot].step(depth);
        // Half an id names nothing, and the body would act on that record unguarded.
        let is_missing = |slot: &&(usize, usize)| step(slot).is_some_and(|field| value[field].is_null());
        if let Some(&(slot, depth @ 1..)) = pending.iter().find(is_missing)
            && !pending.iter().all(|slot| is_missing(&slot))
        {
            let Slot { parameter, path, .. } = &self.slots[slot];
            return Err(format!(
                "`{parameter}.{}` is part of an id, so it cannot be left out",
                path[..depth].join(".")
            ));
        }
        let mut rows = vec![Row::new()];
        for (index, first) in pending.iter().enumerate() {
            let choices = match step(first) {
                None => {
                    let parameter = &self.slots[first.0].parameter;
                    let id =
                        scalar(value).ok_or_else(|| format!("`{parameter}` must be an id, not an object"))?;
                    vec![vec![(first.0, id)]]
                }
                field if pending[..index].iter().any(|other| step(other) == field) => continue,
                Some(field) => {
                    let deeper = pending.iter().filter(|other| step(other) == Some(field));
                    let deeper: Vec<_> = deeper.map(|&(slot, depth)| (slot, depth + 1)).collect();
                    let (mut items, mut choices) = (Vec::new(), Vec::new());
                    at_path(value, &[field], &mut items);
                    for item in items {
                        choices.extend(self.bind(item, &deeper)?);
                        within_limit(choices.len())?;
                    }
                    choices
                }
            };
            within_limit(rows.len() * choices.len())?;
            let extended =
                |row: &Row<'v>| choices.iter().map(|more| [&row[..], more].concat()).collect::<Vec<_>>();
            rows = rows.iter().flat_map(extended).collect();
        }
        Ok(rows)
    }
}

type Row<'v> = Vec<(usize, Cow<'v, str>)>;

pub(crate) fn within_limit(resources: usize) -> Result<(), String> {
    if resources > MAX_RESOURCES {
        return Err(format!("one call may name at most {MAX_RESOURCES} resources"));
    }
    Ok(())
}

#[inline]
pub(crate) fn within_key_limit(bytes: usize) -> Result<(), String> {
    if bytes > MAX_KEY_BYTES {
        std::hint::cold_path();
        return Err(format!("an id may have at most {MAX_KEY_BYTES} bytes"));
    }
    Ok(())
}

impl Slot {
    fn parse(piece: &str) -> Result<Self, String> {
        let (name, tail) = piece.split_once('}').ok_or("a `{` is never closed")?;
        if tail.contains('}') || name.split('.').any(str::is_empty) {
            return Err("a placeholder is `{parameter}` or `{parameter.field}`".into());
        }
        let mut path = name.split('.').map(SmolStr::from);
        Ok(Self { parameter: path.next().unwrap_or_default(), path: path.collect(), tail: tail.into() })
    }

    fn step(&self, depth: usize) -> Option<&str> {
        match depth {
            0 => Some(&self.parameter),
            _ => self.path.get(depth - 1).map(SmolStr::as_str),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn expand(template: &str, arguments: &Value) -> Vec<Resource> {
        Template::parse(template).unwrap().expand(arguments).unwrap()
    }

    #[test]
    fn placeholders_in_one_list_advance_together() {
        let arguments = json!({"legs": [{"n": "A", "day": 1}, {"n": "B", "day": 2.0}], "seats": ["x", "y"]});
        assert_eq!(expand("leg:{legs.n}/{legs.day}", &arguments), ["leg:A/1", "leg:B/2"]);
        assert_eq!(
            expand("seat:{legs.n}/{seats}", &arguments),
            ["seat:A/x", "seat:A/y", "seat:B/x", "seat:B/y"]
        );
    }

    #[test]
    fn a_missing_value_names_nothing_and_no_placeholder_names_one() {
        assert!(expand("doc:{a}/{b}", &json!({"a": "x", "b": null})).is_empty());
        assert_eq!(expand("profile:me", &json!({})), ["profile:me"]);
    }

    #[test]
    fn an_element_has_all_of_its_id_or_none() {
        let template = Template::parse("sku:{items.id}/{items.size}").unwrap();
        let expand = |second| template.expand(&json!({"items": [{"id": "a", "size": 1}, second]}));
        assert_eq!(expand(json!({"id": null})).unwrap(), ["sku:a/1"]);
        assert!(expand(json!({"id": "b"})).unwrap_err().contains("`items.size`"));
    }

    #[test]
    fn long_keys_are_refused_before_they_are_built() {
        let template = Template::parse("doc:{names}/{part}").unwrap();
        let part = |bytes| template.expand(&json!({"names": [1, 2], "part": "x".repeat(bytes)}));
        assert!(part(4000).is_ok() && part(4096).is_err());
    }

    #[test]
    fn a_product_of_lists_is_refused_before_it_is_built() {
        let many: Vec<_> = (0..5000).collect();
        let template = Template::parse("cell:{a}/{b}/{c}").unwrap();
        assert!(template.expand(&json!({"a": many, "b": many, "c": many})).is_err());
    }

    #[test]
    fn malformed_templates_are_refused() {
        for text in
            ["", "{id}", "order{id}", "a:{id", "a:id}", "a:{}", "a:{x.}", "a:{x}{y}", "a:{x}b{y}", "!a:b"]
        {
            assert!(Template::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_key_gives_back_the_values_that_made_it(
            template in prop::sample::select(vec!["d:{a}/{b}/{c}", "d:{a}::{b}-x{c}.md", "d:/{a} {b}#{c}"]),
            values in prop::collection::vec("[a/%:2F5# é-]{0,6}", 3),
        ) {
            let template = Template::parse(template).unwrap();
            prop_assert_eq!(template.unfill(&template.fill(&values).unwrap()), Some(values));
        }
    }
}
