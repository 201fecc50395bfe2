//! The package that owns the examples, end-to-end tests and benchmarks. It has no code of its own.

#[cfg(doctest)]
#[doc = include_str!("../docs/postgres.md")]
mod postgres {}

#[cfg(doctest)]
#[doc = include_str!("../docs/outcomes.md")]
mod outcomes {}

#[cfg(doctest)]
#[doc = include_str!("../docs/files.md")]
mod files {}

#[cfg(doctest)]
#[doc = include_str!("../docs/stores.md")]
mod stores {}

#[cfg(doctest)]
#[doc = include_str!("../docs/replay.md")]
mod replay {}
