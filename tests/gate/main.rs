//! The gate as a user meets it: attribute, scope, arguments and dispatch.

mod arguments;
mod collections;
mod dispatch;
mod grounding;
mod nesting;
mod refusals;
mod results;
mod schema;
mod scope;
mod shop;
mod signatures;
mod wiring;
