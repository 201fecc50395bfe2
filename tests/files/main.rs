//! `Files`, through the coding agent's tools on a real folder.

mod bodies;
mod editing;
mod freshness;
#[cfg(unix)]
mod paths;
mod project;
#[path = "../../examples/coding_agent/tools.rs"]
mod tools;
