//! Whether a write that returned an error may still have had its effect.

use std::error::Error;
use std::io::{self, ErrorKind};

use serde_json::Value;

use crate::data::declaration::Outcome;
use crate::data::error::GateError;
use crate::data::text::scalars;

/// Wording that says a request may have arrived without its answer coming back.
const LOST: &[&str] = &[
    "timed out",
    "timedout",
    "timeout error",
    "timeout expired",
    "timeout exceeded",
    "timeout reached",
    "timeout while",
    "timeout after",
    "timeout waiting",
    "timeout of",
    "gateway timeout",
    "gateway time-out",
    "bad gateway",
    "deadline has elapsed",
    "deadline exceeded",
    "deadline_exceeded",
    "deadlineexceeded",
    "connection reset",
    "connection closed",
    "connection aborted",
    "connection lost",
    "lost connection",
    "connection was",
    "closed the connection",
    "terminating connection",
    "server has gone away",
    "broken pipe",
    "econnreset",
    "socket hang up",
    "unexpected eof",
    "bytes at eof",
    "error communicating with",
    "error sending request",
    "error decoding response body",
    "response body error",
    "not known whether",
];

/// Wording that says it never left, which outweighs a vaguer "error sending request" above it.
const NEVER_SENT: &[&str] = &["connection refused", "dns error", "failed to lookup address"];

/// Looks at the error's types, and then at the wording along its sources. `text` is the error as
/// it displays, and `arguments` the call's, whose echoes in it say nothing about the outcome.
pub(crate) fn classify(error: Option<&(dyn Error + 'static)>, text: &str, arguments: &str) -> Outcome {
    let mut wording = text.to_lowercase();
    for cause in std::iter::successors(error, |cause| source(*cause)).take(64) {
        if let Some(outcome) = by_type(cause) {
            return outcome;
        }
        wording = format!("{wording}\n{}", cause.to_string().to_lowercase());
    }
    let lost = |wording: &str| {
        LOST.iter().any(|phrase| wording.contains(phrase))
            || wording.lines().any(|line| line.ends_with("timeout"))
            // All that tokio-postgres says without its sources, even of a connection that was killed.
            || wording.ends_with("db error")
    };
    let never_sent = |wording: &str| NEVER_SENT.iter().any(|phrase| wording.contains(phrase));
    if !lost(&wording) {
        return Outcome::Failed;
    }
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let mut echoes = Vec::new();
    scalars(&arguments, &mut echoes);
    for echo in echoes.iter().map(|echo| echo.to_lowercase()).filter(|echo| lost(echo) || never_sent(echo)) {
        // Only a quoted echo is surely one: an argument may happen to equal the real cause.
        for quote in ['"', '\'', '`'] {
            wording = wording.replace(&format!("{quote}{echo}{quote}"), "");
        }
        if never_sent(&echo) {
            wording = NEVER_SENT.iter().fold(wording, |wording, phrase| wording.replace(phrase, ""));
        }
    }
    if never_sent(&wording) {
        wording = wording.replace("error sending request", "");
    }
    if lost(&wording) { Outcome::Unknown } else { Outcome::Failed }
}

// `io::Error::source` skips the error that it wraps.
fn source<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

fn by_type(error: &(dyn Error + 'static)) -> Option<Outcome> {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    // An inner call's own effects are counted where it runs.
    if error.is::<GateError>() {
        return Some(Outcome::Failed);
    }
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    let lost =
        matches!(kind, Some(TimedOut | ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof));
    (lost || error.is::<tokio::time::error::Elapsed>()).then_some(Outcome::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wording_tells_a_lost_answer_from_a_rejection() {
        let cases = [
            ("operation timed out", "{}", Outcome::Unknown),
            ("read timeout", "{}", Outcome::Unknown),
            ("could not save: db error", "{}", Outcome::Unknown),
            ("db error: ERROR: division by zero", "{}", Outcome::Failed),
            ("error sending request for url (http://localhost/)", "{}", Outcome::Unknown),
            ("error sending request: tcp connect error: Connection refused", "{}", Outcome::Failed),
            ("timed out, and the retry got connection refused", "{}", Outcome::Unknown),
            ("timeout must be positive", "{}", Outcome::Failed),
            ("no ticket titled \"Login timed out\"", r#"{"title":"Login timed out"}"#, Outcome::Failed),
            ("timed out", r#"{"title":"timed out"}"#, Outcome::Unknown),
            ("error sending request for url (/dns error)", r#"{"q":"dns error"}"#, Outcome::Unknown),
        ];
        for (text, arguments, expected) in cases {
            assert_eq!(classify(None, text, arguments), expected, "{text}");
        }
    }

    #[test]
    fn a_type_is_found_inside_an_io_error() {
        let error = io::Error::other(io::Error::new(ErrorKind::ConnectionReset, "gone"));
        assert_eq!(classify(Some(&error), "gone", "{}"), Outcome::Unknown);
    }
}
