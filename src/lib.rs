//! The package that owns the examples, end-to-end tests and benchmarks. It has no code of its own.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/attribute.md")]
mod attribute {}

#[cfg(doctest)]
#[doc = include_str!("../docs/refusals.md")]
mod refusals {}

#[cfg(doctest)]
#[doc = include_str!("../docs/scopes.md")]
mod scopes {}

#[cfg(doctest)]
#[doc = include_str!("../docs/observability.md")]
mod observability {}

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

#[cfg(doctest)]
#[doc = include_str!("../docs/providers.md")]
mod providers {}

#[cfg(doctest)]
#[doc = include_str!("../docs/checks.md")]
mod checks {}

#[cfg(doctest)]
#[doc = include_str!("../docs/rollout.md")]
mod rollout {}

#[cfg(doctest)]
#[doc = include_str!("../docs/ledger.md")]
mod ledger {}

#[cfg(doctest)]
#[doc = include_str!("../docs/plans.md")]
mod plans {}
