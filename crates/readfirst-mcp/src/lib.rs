//! Serves a [readfirst] gate over the Model Context Protocol, through [rmcp].
//!
//! MCP does not say which requests come from one model context, so the host does:
//!
//! | the client is | use |
//! |---|---|
//! | one conversation, as a coding agent's own child process is | [`Connection::for_trace`] |
//! | any number of people and conversations | [`Server`] |
//!
//! ```no_run
//! # #[cfg(feature = "stdio")]
//! # async fn serve(gate: readfirst::Gate) -> anyhow::Result<()> {
//! let trace = gate.trace(readfirst::Scope::new("alice").grant("edit_files"));
//! readfirst_mcp::Connection::for_trace(trace).stdio().await?;
//! gate.shutdown().await?;
//! # Ok(()) }
//! ```

#![warn(clippy::unwrap_used, clippy::expect_used)]

mod confirm;
mod connection;
mod conversations;
mod server;
mod transport;
mod wire;

pub use rmcp;

pub use crate::connection::Connection;
pub use crate::server::{CONVERSATION_HEADER, CONVERSATION_META, Request, Server};

// A link to the page in `docs`, which packaging replaces with a copy.
#[cfg(all(doctest, feature = "stdio", feature = "http"))]
#[doc = include_str!("../manual.md")]
mod manual {}
