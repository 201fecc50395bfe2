//! Floor 1: a call's arguments, from the model's text to the audit's JSON.

mod coerce;
pub(crate) mod parse;
pub(crate) mod recorded;
pub(crate) mod schema;
pub(crate) mod secrets;
pub(crate) mod shape;
mod strict;
