//! The `#[redact]` values that a trace has handled, so that echoes of them can be removed.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::data::text::{find_token, scalars};
use crate::sync::lock;

pub(crate) const MASK: &str = "[redacted]";

/// How many forms of earlier calls' secrets are kept. The latest call's are all kept.
const REMEMBERED: usize = 1024;

/// A secret shorter than this is removed only where it stands alone, since `7` is in most texts.
const SHORT: usize = 4;

#[derive(Default)]
pub(crate) struct Secrets {
    any: AtomicBool,
    forms: Mutex<VecDeque<String>>,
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
        let mut forms = lock(&self.forms);
        forms.retain(|form| new.binary_search(form).is_err());
        forms.truncate(REMEMBERED);
        new.into_iter().for_each(|form| forms.push_front(form));
        self.any.store(!forms.is_empty(), Ordering::Release);
    }

    pub(crate) fn any(&self) -> bool {
        self.any.load(Ordering::Acquire)
    }

    pub(crate) fn scrub(&self, text: String) -> String {
        if !self.any() {
            return text;
        }
        let mut spans = Vec::new();
        for form in lock(&self.forms).iter() {
            let find = |text: &str| {
                if form.len() < SHORT { find_token(text, form) } else { text.find(form.as_str()) }
            };
            let mut from = 0;
            while let Some(found) = find(&text[from..]) {
                spans.push((from + found, from + found + form.len()));
                from += found + form.len();
            }
        }
        spans.sort_unstable();
        let (mut clean, mut done) = (String::new(), 0);
        for (start, end) in spans {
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
