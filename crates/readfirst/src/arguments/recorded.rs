//! The parsed arguments, written back as JSON. Templates, limits, citations and the audit all read
//! this one form, whichever way the call came.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use serde::Serialize;
use serde_json::{Map, Value};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::shape::Shape;
use crate::data::declaration::Declaration;

type Fields = SmallVec<[Field; 4]>;

/// Where one argument stands in the JSON: its quoted name, a colon, and its value.
#[derive(Debug, Clone, Copy)]
struct Field {
    start: u32,
    value: u32,
    end: u32,
    /// Whether the name is written with escapes.
    escaped: bool,
}

impl Field {
    fn span(self) -> Range<usize> {
        self.value as usize..self.end as usize
    }

    fn name(self, json: &[u8]) -> Cow<'_, str> {
        let quoted = json.get(self.start as usize..self.value as usize - 1).unwrap_or_default();
        serde_json::from_slice(quoted).unwrap_or_default()
    }

    fn is_named(self, json: &[u8], name: &str) -> bool {
        if self.escaped {
            std::hint::cold_path();
            return self.name(json) == name;
        }
        json.get(self.start as usize + 1..self.value as usize - 2) == Some(name.as_bytes())
    }
}

/// Whether JSON writes `text` as it is.
#[inline]
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\')
}

/// Takes the arguments one by one.
#[derive(Debug)]
pub struct Recorder {
    json: Vec<u8>,
    fields: Fields,
    failure: Option<Unrecordable>,
}

/// The name of an argument that could not be written, and why.
pub(crate) type Unrecordable = Box<(SmolStr, String)>;

impl Recorder {
    #[inline]
    pub(crate) fn new(capacity: usize) -> Self {
        let mut json = Vec::with_capacity(capacity);
        json.push(b'{');
        Self { json, fields: Fields::new(), failure: None }
    }

    /// Adds one argument.
    #[inline]
    pub fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.field_with(name, |serializer| value.serialize(serializer));
    }

    /// Notes that the argument just added is an `Option` that holds something. A float that is not
    /// finite is written as null too, and must not pass for an argument that was left out.
    pub fn present(&mut self, is_some: bool) {
        if let Some(field) = self.fields.last().filter(|_| is_some && self.json.ends_with(b":null")) {
            self.failure = Some(unrecordable(&field.name(&self.json), &"it is not a finite number"));
        }
    }

    /// Adds one argument that has a `serialize_with`.
    #[inline]
    pub fn field_with(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut serde_json::Serializer<&mut Vec<u8>>) -> serde_json::Result<()>,
    ) {
        self.open(name);
        if let Err(error) = write(&mut serde_json::Serializer::new(&mut self.json)) {
            self.fail(name, &error);
        }
    }

    fn open(&mut self, name: &str) {
        if let Some(last) = self.fields.last_mut() {
            last.end = self.json.len() as u32;
            self.json.push(b',');
        }
        let (start, escaped) = (self.json.len() as u32, !is_plain(name));
        if escaped {
            std::hint::cold_path();
            // Writing a string to memory cannot fail.
            let _ = serde_json::to_writer(&mut self.json, name);
            self.json.push(b':');
        } else {
            self.json.push(b'"');
            self.json.extend_from_slice(name.as_bytes());
            self.json.extend_from_slice(b"\":");
        }
        let value = self.json.len() as u32;
        self.fields.push(Field { start, value, end: value, escaped });
    }

    #[cold]
    fn fail(&mut self, name: &str, problem: &dyn Display) {
        self.failure = Some(unrecordable(name, problem));
    }

    #[inline]
    pub(crate) fn finish(mut self) -> Result<Arguments, Unrecordable> {
        if let Some(last) = self.fields.last_mut() {
            last.end = self.json.len() as u32;
        }
        self.json.push(b'}');
        if u32::try_from(self.json.len()).is_err() {
            self.fail("", &"it is over 4 GiB");
        }
        self.failure.map_or(Ok(()), Err)?;
        let json = String::from_utf8(self.json).map_err(|error| unrecordable("", &error))?;
        Ok(Arguments { json, fields: self.fields })
    }
}

#[cold]
fn unrecordable(name: &str, problem: &dyn Display) -> Unrecordable {
    Box::new((name.into(), problem.to_string()))
}

#[derive(Debug, Default)]
pub(crate) struct Arguments {
    pub(crate) json: String,
    fields: Fields,
}

impl Arguments {
    #[inline]
    fn raw(&self, name: &str) -> &str {
        let field = self.fields.iter().find(|field| field.is_named(self.json.as_bytes(), name));
        field.and_then(|field| self.json.get(field.span())).unwrap_or("null")
    }

    /// The argument's text, if it is a string or an integer that needs no decoding.
    pub(crate) fn plain(&self, name: &str) -> Option<&str> {
        let raw = self.raw(name);
        match raw.strip_prefix('"') {
            Some(quoted) => quoted.strip_suffix('"').filter(|text| text.bytes().all(|byte| byte != b'\\')),
            None => raw.bytes().all(|byte| byte.is_ascii_digit()).then_some(raw),
        }
    }

    /// One argument. What cannot be read back is an empty object, which no rule lets through.
    pub(crate) fn value(&self, name: &str) -> Value {
        serde_json::from_str(self.raw(name)).unwrap_or_else(|_| Map::new().into())
    }

    /// Whether an optional argument has no value. A float that is not finite is written as null, so
    /// null counts only where the parameter's type has it.
    pub(crate) fn is_left_out(&self, tool: &Declaration, name: &str) -> bool {
        let given = self.fields.iter().any(|field| field.is_named(self.json.as_bytes(), name));
        let is_none = || self.raw(name) == "null" && Shape::of(&tool.schema).field(name).admits_null();
        (!given || is_none()) && !tool.requires_argument(name)
    }

    /// The values of the tool's redacted parameters, and the keys of the maps among them.
    pub(crate) fn secrets(&self, tool: &Declaration) -> Vec<Value> {
        let mut secrets = Vec::new();
        for name in &tool.redacted {
            let value = self.value(name);
            Shape::of(&tool.schema).field(name).map_keys(&value, &mut secrets);
            secrets.push(value);
        }
        secrets
    }

    /// An object of only these arguments.
    pub(crate) fn only<'n>(&self, names: impl Iterator<Item = &'n str>) -> Value {
        names.map(|name| (name.to_owned(), self.value(name))).collect()
    }

    /// The JSON, with `mask` in place of each argument that is `hidden`.
    pub(crate) fn masked(&self, hidden: impl Fn(&str) -> bool, mask: &str) -> Cow<'_, str> {
        let mut json = Cow::from(&self.json);
        for field in self.fields.iter().rev().filter(|field| hidden(&field.name(self.json.as_bytes()))) {
            json.to_mut().replace_range(field.span(), &format!("\"{mask}\""));
        }
        json
    }
}
