//! The parsed arguments, written back as JSON. Templates, limits, citations and the audit all read
//! this one form, whichever way the call came.

use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde_json::{Map, Value};
use smallvec::SmallVec;
use smol_str::SmolStr;

type Fields = SmallVec<[Field; 6]>;

/// Where one argument stands in the JSON: its quoted name, a colon, and its value.
#[derive(Debug, Clone, Copy)]
struct Field {
    start: u32,
    value: u32,
    end: u32,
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
        match json.get(self.start as usize + 1..self.value as usize - 2) {
            Some(written) if written.len() == name.len() => written == name.as_bytes() && is_plain(name),
            Some(written) => written.len() > name.len() && !is_plain(name) && self.name(json) == name,
            None => false,
        }
    }
}

/// Whether JSON writes `text` as it is.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\')
}

/// Takes the arguments one by one.
#[derive(Debug)]
pub struct Recorder {
    json: Vec<u8>,
    fields: Fields,
    failure: Option<(SmolStr, String)>,
}

impl Recorder {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { json: Vec::with_capacity(capacity), fields: Fields::new(), failure: None }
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
            self.failure = Some((field.name(&self.json).into(), "it is not a finite number".into()));
        }
    }

    /// Adds one argument that has a `serialize_with`.
    #[inline]
    pub fn field_with(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut serde_json::Serializer<&mut Vec<u8>>) -> serde_json::Result<()>,
    ) {
        let (start, value) = self.open(name);
        let written = write(&mut serde_json::Serializer::new(&mut self.json));
        self.close(name, start, value, written);
    }

    fn open(&mut self, name: &str) -> (u32, u32) {
        self.json.push(if self.fields.is_empty() { b'{' } else { b',' });
        let start = self.json.len() as u32;
        // Writing a string to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.json, name);
        self.json.push(b':');
        (start, self.json.len() as u32)
    }

    fn close(&mut self, name: &str, start: u32, value: u32, written: serde_json::Result<()>) {
        if let Err(error) = written {
            self.failure = Some((name.into(), error.to_string()));
        }
        self.fields.push(Field { start, value, end: self.json.len() as u32 });
    }

    /// The arguments, or the one that could not be written and why.
    pub(crate) fn finish(mut self) -> Result<Arguments, (SmolStr, String)> {
        self.json.extend_from_slice(if self.fields.is_empty() { b"{}" } else { b"}" });
        if u32::try_from(self.json.len()).is_err() {
            return Err((SmolStr::default(), "it is over 4 GiB".into()));
        }
        match (self.failure, String::from_utf8(self.json)) {
            (Some(failure), _) => Err(failure),
            (None, Ok(json)) => Ok(Arguments { json, fields: self.fields }),
            (None, Err(error)) => Err((SmolStr::default(), error.to_string())),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Arguments {
    pub(crate) json: String,
    fields: Fields,
}

impl Arguments {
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

/// `json` with its keys sorted, whether or not this build's maps keep their order.
pub(crate) fn canonical(json: &str) -> String {
    serde_json::from_str::<Value>(json).map_or_else(
        |_| json.to_owned(),
        |mut value| {
            value.sort_all_objects();
            value.to_string()
        },
    )
}
