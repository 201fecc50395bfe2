//! Step 6: what an earlier write that holds one of a call's claims means for that call.

use std::time::Duration;

use crate::arguments::shape::canonical;
use crate::data::declaration::Declaration;
use crate::data::record::Record;
use crate::data::row::{Row, Status};

/// How a `once` that comes from a host's key begins.
pub(crate) const HOST_KEY: &str = "!key:";

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Reckoning {
    /// It is still running, in another process.
    Wait,
    /// It used the host's key for something else.
    Conflict,
    /// Nobody knows whether it happened.
    Unsettled,
    /// It may have happened, and this identical call can safely run in its place.
    Repeat,
    /// It happened, and this call is the same request.
    SameResult,
    /// It happened, and this call would do it, or something like it, again.
    Duplicate,
    /// It did not happen, and this call takes up its key. An `identical` one takes its grounds too.
    Resume { identical: bool },
    /// It has no bearing on this call, and its own retry may still come for the answer.
    Awaited,
    /// It has no bearing on this call.
    Unrelated,
}

/// How long after a settlement the same call from another trace is taken for a retry, as it is
/// after a restart. Days later it is a new request. The trace that was kept waiting has no limit.
const RETRY_WINDOW: Duration = Duration::from_hours(1);

pub(crate) fn reckon(tool: &Declaration, call: &Record, earlier: &Row) -> Reckoning {
    let keyed =
        |record: &Record| record.once.as_ref().is_some_and(|once| once.as_str().starts_with(HOST_KEY));
    let same_once = call.once.is_some() && call.once == earlier.once;
    let same_key = same_once && keyed(call);
    let same_tool = call.tool == earlier.tool;
    let identical = same_tool
        && match (call.digest, earlier.digest) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => canonical(&tool.schema, &call.arguments) == canonical(&tool.schema, &earlier.arguments),
        };
    let other_request = keyed(call) && keyed(earlier);
    let retry = same_key || (same_tool && call.origin.actor == earlier.origin.actor && !other_request);
    let same_trace = call.origin.trace == earlier.origin.trace;
    let recent = earlier.settlement.as_ref().is_some_and(|found| call.started.since(found.at) < RETRY_WINDOW);
    let owed = retry && earlier.holding && (recent || same_trace);
    match earlier.status {
        _ if same_key && !identical => Reckoning::Conflict,
        Status::Attempting => Reckoning::Wait,
        Status::Unknown if retry && identical && tool.idempotent => Reckoning::Repeat,
        Status::Unknown if earlier.holding || same_key => Reckoning::Unsettled,
        Status::Succeeded if same_key || (owed && identical) => Reckoning::SameResult,
        Status::Succeeded if same_once || owed => Reckoning::Duplicate,
        Status::Failed if retry && (identical || same_trace) => Reckoning::Resume { identical },
        _ if earlier.holding && recent => Reckoning::Awaited,
        _ => Reckoning::Unrelated,
    }
}
