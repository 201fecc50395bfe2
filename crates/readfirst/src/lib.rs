//! A gate between a language model and the tools it calls.

mod data;
mod sync;

pub mod audit;
pub mod plan;
pub mod provider;
pub mod store;

pub use crate::data::BoxError;
pub use crate::data::capability::{Capability, Roles, UnknownRole};
pub use crate::data::declaration::{Kind, Mode, Outcome, ToolSpec};
pub use crate::data::error::{GateError, NextStep};
pub use crate::data::id::{Id, InvalidId};
pub use crate::data::message::{Reply, ToolCall};
pub use crate::data::resource::{IntoResources, Needs, Resource, Version};
pub use crate::data::scope::Scope;
pub use crate::data::seen::{Seen, Sighting};
pub use crate::store::Memory;

/// Settings for a property test that gives the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
