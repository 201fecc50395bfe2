//! A gate between a language model and the tools it calls.
//!
//! A write runs only if the model has seen the current state of what it changes, the person it acts
//! for may make that change, and the attempt is on record. Otherwise it is refused, with a message
//! that tells the model what to do next.
//!
//! ```
//! use readfirst::{Gate, GateError, Memory, Scope, ToolCall, tool, tools};
//!
//! /// Fetch an order.
//! #[tool(kind = "read", resource = "order:{id}")]
//! async fn get_order(id: &str) -> anyhow::Result<String> {
//!     Ok(format!("order {id} is pending"))
//! }
//!
//! /// Cancel an order that has not shipped.
//! #[tool(kind = "write", resource = "order:{id}", requires = "cancel_order")]
//! async fn cancel_order(id: &str) -> anyhow::Result<String> {
//!     Ok(format!("order {id} is cancelled"))
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let gate = Gate::builder(Memory::new()).tools(tools![get_order, cancel_order]).build()?;
//! let trace = gate.trace(Scope::new("alice").grant("cancel_order"));
//!
//! // Called as a function: the attribute enforces the gate.
//! let error = trace.run(cancel_order("42")).await.unwrap_err();
//! assert!(matches!(error.downcast_ref(), Some(GateError::NotRead { .. })));
//!
//! // Called by a model: all the calls of one message go in together, as one turn.
//! let replies = trace.dispatch([ToolCall::new("cancel_order", r#"{"id":"42"}"#)]).await;
//! assert_eq!(
//!     replies[0].text(),
//!     r#"Refused: order:42 has not been read. Call get_order({"id":"42"}), then try again."#
//! );
//! # Ok(()) }
//! ```
//!
//! | to | see |
//! |---|---|
//! | declare a tool | [`#[tool]`](macro@tool), or [`Tool::builder`] at run time |
//! | say who may do what | [`Scope`] |
//! | run a model's calls | [`Trace::dispatch`], [`Reply`], [`GateError`] |
//! | say what a result shows | [`Seen`], [`ResourceType`] |
//! | roll out gradually | [`Mode`], [`Gate::stats`] |
//! | judge a run from its record | [`replay`], [`export`] |
//! | test a write | [`testing`] |
//! | have a person approve | [`plan`] |
//! | find out what happened | [`audit`], [`Gate::unsettled`] |
//!
//! The gate does not judge intent: a model that reads the right record and then does the wrong
//! thing passes. Nor does it see writes made by code that is not a tool.

#![warn(clippy::unwrap_used, clippy::expect_used)]
#![cfg_attr(test, allow(clippy::unwrap_used, clippy::expect_used, reason = "tests fail by panicking"))]

mod arguments;
mod data;
mod documents;
#[cfg(feature = "files")]
mod files;
mod gate;
mod ledger;
mod rules;
mod sync;

pub mod audit;
pub mod export;
pub mod plan;
pub mod provider;
pub mod replay;
pub mod store;
pub mod testing;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

/// Puts a function behind the gate.
///
#[doc = include_str!("../tool.md")]
pub use readfirst_macros::tool;
/// [`#[tool]`](macro@tool) under another name, for use beside a macro that claims every attribute
/// called `tool`, as rmcp's `#[tool_router]` does.
pub use readfirst_macros::tool as gated;
/// Lists `#[tool]` functions and methods for [`GateBuilder::tools`], as a `Vec<Tool>`.
///
/// A function is named by any path that reaches it, and a method as `Type::method`:
/// `tools![get_order, billing::refund, Shop::restock]`.
pub use readfirst_macros::tools;

/// The JSON library whose `Value` appears in this API, so that using it needs no second dependency.
pub use serde_json;

pub use crate::data::BoxError;
pub use crate::data::capability::{Capability, Roles, UnknownRole};
pub use crate::data::declaration::{Kind, Mode, Outcome, ToolSpec};
pub use crate::data::error::{GateError, NextStep};
pub use crate::data::id::{Id, InvalidId};
pub use crate::data::message::{Reply, ToolCall};
pub use crate::data::resource::{IntoResources, Needs, Resource, Version};
pub use crate::data::scope::Scope;
pub use crate::data::seen::{Seen, Sighting};
#[cfg(feature = "files")]
pub use crate::files::Files;
pub use crate::gate::Gate;
pub use crate::gate::builder::{BuildError, GateBuilder};
pub use crate::gate::call::Call;
pub use crate::gate::objection::Objection;
pub use crate::gate::settle::SettleError;
pub use crate::gate::snapshot::ResumeError;
pub use crate::gate::stats::{Stats, ToolStats};
pub use crate::gate::tool::{Tool, ToolBuilder};
pub use crate::gate::trace::Trace;
pub use crate::gate::turn::Turn;
pub use crate::gate::types::ResourceType;
pub use crate::ledger::history::EarlierCall;
pub use crate::store::Memory;

/// Settings for a property test that gives the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
