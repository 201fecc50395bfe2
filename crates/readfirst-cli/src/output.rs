//! Everything that is printed passes through here, so that no model's text can steer a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, Stdout, Write};

use readfirst::audit::Timestamp;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// The most characters of free text in a table's cell.
const BRIEF: usize = 60;

pub(crate) struct Output {
    pub(crate) json: bool,
    stdout: BufWriter<Stdout>,
    failure: Option<io::Error>,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json, stdout: BufWriter::new(io::stdout()), failure: None }
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        if self.failure.is_none() {
            self.failure = writeln!(self.stdout, "{}", inert(&text.to_string())).err();
        }
    }

    pub(crate) fn value(&mut self, value: &impl Serialize) {
        match serde_json::to_string(value) {
            Ok(json) => self.line(json),
            Err(error) => self.failure = Some(error.into()),
        }
    }

    /// Words for a person, which stay off standard output when that is JSON.
    pub(crate) fn remark(&mut self, text: impl Display) {
        if self.json {
            let _ = writeln!(io::stderr(), "{}", inert(&text.to_string()));
        } else {
            self.line(text);
        }
    }

    pub(crate) fn table<const N: usize>(
        &mut self,
        head: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows = rows.into_iter().map(|row| row.map(|cell| inert(&cell)));
        let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].width()).max().unwrap_or_default()
        });
        for row in rows {
            let pad = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.width() + 2);
            self.line(row.iter().zip(widths).map(pad).collect::<String>().trim_end());
        }
    }

    /// A labelled line, unless there is nothing to say.
    pub(crate) fn field(&mut self, label: &str, value: impl Display) {
        let value = value.to_string();
        if !value.is_empty() {
            self.line(format!("{label:<14}{value}"));
        }
    }

    /// A reader that has had enough, such as `head`, is no failure.
    pub(crate) fn finish(&mut self) -> io::Result<()> {
        let failure = self.failure.take().or_else(|| self.stdout.flush().err());
        failure.filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }
}

/// `text` with JSON's escapes in place of controls and of characters that hide or reorder text, so
/// that JSON keeps its meaning.
pub(crate) fn inert(text: &str) -> String {
    let hides = |c| matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => safe += "\\n",
            _ if c.is_control() || hides(c) => {
                c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(safe, "\\u{unit:04x}"));
            }
            _ => safe.push(c),
        }
    }
    safe
}

pub(crate) fn brief(text: &str) -> String {
    text.char_indices().nth(BRIEF).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub(crate) fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(crate) fn share(part: usize, whole: usize) -> String {
    format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64)
}

pub(crate) fn time(at: Timestamp) -> String {
    let at =
        i64::try_from(at.as_micros()).ok().and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok());
    at.map_or_else(|| "never".into(), |at| format!("{at:.0}"))
}

/// An actor, with their tenant if they have one.
pub(crate) fn who(actor: &str, tenant: &str) -> String {
    if tenant.is_empty() { actor.into() } else { format!("{actor} ({tenant})") }
}
