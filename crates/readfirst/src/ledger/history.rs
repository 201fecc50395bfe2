//! The results that checks and citations look at. Kept only if some tool has one of those.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::data::Map;
use crate::data::declaration::Kind;
use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::resource::Resource;
use crate::data::text::scalars;

const MAX_BYTES: usize = 64 << 20;

/// The name under which the user's own words are kept.
pub(crate) const USER: &str = "(user)";

/// An earlier call of the trace that succeeded, as a `check` sees it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EarlierCall {
    pub(crate) id: Id,
    pub(crate) tool: SmolStr,
    pub(crate) kind: Kind,
    pub(crate) arguments: String,
    pub(crate) result: String,
    /// What it showed, each with its value where that is not the whole result.
    pub(crate) values: Vec<(Resource, Option<String>)>,
    /// The names that the model used, beside their canonical forms.
    pub(crate) aliases: Vec<(Resource, Resource)>,
}

impl EarlierCall {
    /// The tool's name.
    #[must_use]
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The tool's kind.
    #[must_use]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its arguments, without redacted values.
    #[must_use]
    pub fn arguments(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }

    /// Its result.
    #[must_use]
    pub fn result(&self) -> Value {
        serde_json::from_str(&self.result).unwrap_or_default()
    }

    /// The JSON that it showed for `resource`.
    pub(crate) fn value(&self, resource: &Resource) -> Option<&str> {
        let (_, value) = self.values.iter().find(|(shown, _)| shown == resource)?;
        Some(value.as_ref().unwrap_or(&self.result))
    }

    /// The call of `record`, with a result that shows no resource.
    pub(crate) fn of(record: &Record, result: String) -> Self {
        let (tool, arguments) = (record.tool.clone(), record.arguments.clone());
        Self {
            id: record.id,
            tool,
            kind: record.kind,
            arguments,
            result,
            values: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// Hands over the result as the texts that a citation may come from.
    pub(crate) fn texts(&self, take: &mut dyn FnMut(&str)) {
        if !self.result.contains('\\') {
            return take(&self.result);
        }
        // An escape hides a boundary (`\nA1`) or a character, so look at the decoded text.
        let (result, mut texts) = (self.result(), Vec::<Cow<'_, str>>::new());
        scalars(&result, &mut texts);
        keys(&result, &mut |key| texts.push(key.into()));
        texts.iter().for_each(|text| take(text));
    }

    fn weight(&self) -> usize {
        let values: usize =
            self.values.iter().map(|(_, value)| 64 + value.as_ref().map_or(0, String::len)).sum();
        512 + self.arguments.len() + self.result.len() + values
    }
}

fn keys<'v>(value: &'v Value, found: &mut impl FnMut(&'v str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys(item, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            found(key);
            keys(field, found);
        }),
        _ => {}
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct History {
    entries: VecDeque<Entry>,
    /// Whether anything has been evicted, after which "every earlier call" has no answer.
    pub(crate) truncated: bool,
    #[serde(skip)]
    bytes: usize,
    /// The place of the last entry that shows each resource, counting those since evicted.
    #[serde(skip)]
    latest: Map<Resource, usize>,
    #[serde(skip)]
    evicted: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Entry {
    call: Arc<EarlierCall>,
    /// It has left the model's context. It still happened, so a check's list of calls keeps it.
    forgotten: bool,
    #[serde(skip)]
    stamp: u64,
}

impl Entry {
    fn is_shown(&self, turn: u64) -> bool {
        self.stamp < turn && !self.forgotten
    }
}

impl History {
    pub(crate) fn push(&mut self, call: Arc<EarlierCall>, stamp: u64) {
        self.add(Entry { call, forgotten: false, stamp });
    }

    /// [`push`](Self::push), for a call that may be here already.
    pub(crate) fn recall(&mut self, call: EarlierCall, stamp: u64) {
        match self.entries.iter_mut().rfind(|entry| entry.call.id == call.id) {
            Some(entry) if entry.call.values.is_empty() => entry.forgotten = false,
            Some(_) => {}
            None => self.push(Arc::new(call), stamp),
        }
    }

    pub(crate) fn has_value(&self, resource: &Resource) -> bool {
        self.latest.contains_key(resource)
    }

    /// Drops the values of resources that the model has since been shown to be otherwise.
    pub(crate) fn retract<'r>(&mut self, resources: impl IntoIterator<Item = &'r Resource>) {
        let known = resources.into_iter().filter(|resource| self.latest.remove(*resource).is_some());
        let gone: HashSet<_> = known.collect();
        let is_gone = |(resource, _): &(Resource, _)| gone.contains(resource);
        for Entry { call, .. } in self.entries.iter_mut().take_while(|_| !gone.is_empty()) {
            if call.values.iter().any(is_gone) {
                self.bytes -= call.weight();
                Arc::make_mut(call).values.retain(|value| !is_gone(value));
                self.bytes += call.weight();
            }
        }
    }

    fn add(&mut self, entry: Entry) {
        let call = &entry.call;
        self.bytes += call.weight();
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.entries.pop_front()
        {
            self.bytes = self.bytes.saturating_sub(oldest.call.weight());
            for (resource, _) in &oldest.call.values {
                if self.latest.get(resource) == Some(&self.evicted) {
                    self.latest.remove(resource);
                }
            }
            (self.truncated, self.evicted) = (true, self.evicted + 1);
        }
        let place = self.evicted + self.entries.len();
        self.latest.extend(call.values.iter().map(|(resource, _)| (resource.clone(), place)));
        self.entries.push_back(entry);
    }

    /// The newest of [`shown`](Self::shown) that has a value for `resource`.
    pub(crate) fn showing(&self, resource: &Resource, turn: u64) -> Option<&Arc<EarlierCall>> {
        let candidates = self.entries.range(..=self.latest.get(resource)? - self.evicted).rev();
        let mut calls = candidates.filter(|entry| entry.is_shown(turn)).map(|entry| &entry.call);
        calls.find(|call| call.value(resource).is_some())
    }

    /// What the model had in front of it when it wrote `turn`, newest first.
    pub(crate) fn shown(&self, turn: u64) -> impl Iterator<Item = &Arc<EarlierCall>> {
        self.entries.iter().rev().filter(move |entry| entry.is_shown(turn)).map(|entry| &entry.call)
    }

    /// The calls before `turn`, and that turn's own writes so far, oldest first.
    pub(crate) fn calls(&self, turn: u64) -> impl DoubleEndedIterator<Item = &Arc<EarlierCall>> {
        let made = self.entries.iter().filter(move |entry| entry.stamp < turn || entry.call.kind.writes());
        made.map(|entry| &entry.call).filter(|call| !call.tool.starts_with('('))
    }

    pub(crate) fn forget(&mut self, dropped: impl Fn(&EarlierCall) -> bool) {
        self.entries.iter_mut().for_each(|entry| entry.forgotten |= dropped(&entry.call));
    }

    /// A copy for storing, as it will be when every turn has ended.
    pub(crate) fn saved(&self, keep: impl Fn(Id) -> bool, scrub: impl Fn(String) -> String) -> Self {
        let save = |entry: &Entry| {
            let mut call = EarlierCall::clone(&entry.call);
            let values = call.values.iter_mut().filter_map(|(_, value)| value.as_mut());
            for json in values.chain([&mut call.arguments, &mut call.result]) {
                *json = scrub(std::mem::take(json));
            }
            Entry { call: Arc::new(call), forgotten: entry.forgotten, stamp: 0 }
        };
        let entries = self.entries.iter().filter(|entry| keep(entry.call.id)).map(save).collect();
        Self { entries, truncated: self.truncated, ..Self::default() }
    }

    pub(crate) fn restored(self) -> Self {
        let mut history = Self { truncated: self.truncated, ..Self::default() };
        self.entries.into_iter().for_each(|entry| history.add(entry));
        history
    }
}
