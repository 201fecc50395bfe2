//! The server as MCP clients meet it, on each transport and revision.

mod calls;
mod cancellation;
mod confirmation;
mod conversations;
mod official;
mod support;
#[path = "../../../../examples/coding_agent/tools.rs"]
mod tools;
