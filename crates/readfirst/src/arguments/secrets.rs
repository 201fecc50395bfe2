//! The `#[redact]` values that a trace has handled, so that echoes of them can be removed.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::data::needles::{Needles, is_token};
use crate::data::text::scalars;
use crate::sync::lock;

pub(crate) const MASK: &str = "[redacted]";

/// How many forms of earlier calls' secrets are kept. The latest call's are all kept.
const REMEMBERED: usize = 1024;

/// A secret shorter than this is removed only where it stands alone, since `7` is in most texts.
const SHORT: usize = 4;

/// A secret this long does not stand in a text by chance.
const DISTINCTIVE: usize = 8;

#[derive(Default)]
pub(crate) struct Secrets {
    any: AtomicBool,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    forms: VecDeque<String>,
    index: Option<Needles>,
}

impl Secrets {
    pub(crate) fn learn(&self, secret: &Value) {
        let mut texts = Vec::new();
        scalars(secret, &mut texts);
        let mut new = Vec::new();
        for text in texts.iter().filter(|text| !matches!(text.trim(), "" | "true" | "false")) {
            let (json, debug) = (Value::from(text.as_ref()).to_string(), format!("{text:?}"));
            new.extend([text, &json[1..json.len() - 1], &debug[1..debug.len() - 1]].map(str::to_owned));
        }
        new.sort_unstable();
        new.dedup();
        if new.is_empty() {
            return;
        }
        let Known { forms, index } = &mut *lock(&self.known);
        forms.retain(|form| new.binary_search(form).is_err());
        forms.truncate(REMEMBERED);
        new.into_iter().for_each(|form| forms.push_front(form));
        *index = Needles::new(forms.iter().cloned().collect());
        self.any.store(true, Ordering::Release);
    }

    pub(crate) fn any(&self) -> bool {
        self.any.load(Ordering::Acquire)
    }

    /// What cannot be searched is secret as a whole.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        match &lock(&self.known).index {
            Some(index) => index.find(text).map(|(_, span)| span).collect(),
            None => std::iter::once(0..text.len()).collect(),
        }
    }

    /// The secrets that `text` unmistakably holds.
    pub(crate) fn within<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let spans = if self.any() { self.find(text) } else { Vec::new() };
        spans
            .into_iter()
            .filter(|span| span.len() >= DISTINCTIVE && is_token(text, span))
            .map(|span| &text[span])
    }

    pub(crate) fn scrub(&self, text: String) -> String {
        if !self.any() {
            return text;
        }
        let mut spans = self.find(&text);
        spans.retain(|span| span.len() >= SHORT || is_token(&text, span));
        spans.sort_unstable_by_key(|span| span.start);
        let (mut clean, mut done) = (String::new(), 0);
        for Range { start, end } in spans {
            if start >= done {
                clean.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        clean + &text[done..]
    }

    /// Like [`scrub`](Self::scrub), but JSON stays JSON.
    pub(crate) fn scrub_json(&self, json: String) -> String {
        if !self.any() {
            return json;
        }
        match serde_json::from_str(&json) {
            Ok(value) => self.scrub_value(value).to_string(),
            Err(_) => self.scrub(json),
        }
    }

    pub(crate) fn scrub_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.scrub(text).into(),
            Value::Number(number) if self.scrub(number.to_string()).contains(MASK) => MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.scrub_value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, field)| (self.scrub(key), self.scrub_value(field))).collect()
            }
            other => other,
        }
    }
}
