//! The checks that every [`Store`] passes. Call them from the tests of your own.
//!
//! ```
//! use readfirst::Memory;
//! use readfirst::store::conformance;
//!
//! conformance::check(Memory::new);
//! ```
//!
//! Call them from a plain `#[test]`: they block, and they await answers with no runtime, as a sync
//! tool does. Each check gets an empty store, and runs on a thread that bears its name.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a check fails by panicking")]

mod durable;
mod holds;
mod plans;
mod rows;
mod sample;
mod sequence;

use std::thread;
use std::time::Duration;

use super::Store;

/// Pairs each function with its name.
macro_rules! named {
    ($($check:ident),* $(,)?) => { &[$((stringify!($check), $check)),*] };
}
use named;

type Check = (&'static str, fn(&dyn Store));

/// Checks every promise of [`Store`] that one handle can show. `empty` makes a new, empty store.
///
/// # Panics
/// If any check fails, naming all that did.
pub fn check<S: Store>(mut empty: impl FnMut() -> S) {
    let checks = [holds::CHECKS, sequence::CHECKS, rows::CHECKS, plans::CHECKS].concat();
    report(checks.into_iter().filter_map(|(name, check)| {
        let store = empty();
        failure(name, || check(&store))
    }));
}

/// Checks leases, reopening and sharing, for a store that outlives its process.
///
/// `empty` makes a new, empty database and returns a function that opens it with a given lease.
/// Each call of that function must give a handle as separate as another process's would be.
///
/// # Panics
/// If any check fails, naming all that did.
pub fn check_durable<S: Store, Open: Fn(Duration) -> S + Sync>(mut empty: impl FnMut() -> Open) {
    report(durable::CHECKS.iter().filter_map(|(name, check)| {
        let open = empty();
        failure(name, || check(&|lease| Box::new(open(lease))))
    }));
}

fn failure(name: &'static str, check: impl FnOnce() + Send) -> Option<&'static str> {
    let thread = thread::Builder::new().name(name.into());
    thread::scope(|scope| thread.spawn_scoped(scope, check).expect("a thread").join()).err().map(|_| name)
}

fn report(failures: impl Iterator<Item = &'static str>) {
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "the store failed these checks: {failures:#?}");
}

#[cfg(test)]
mod tests {
    use crate::Memory;

    #[test]
    fn memory_conforms() {
        super::check(Memory::new);
    }

    #[test]
    #[should_panic = "what_was_written_is_there_after_reopening"]
    fn a_store_that_forgets_is_not_durable() {
        super::check_durable(|| |_lease| Memory::new());
    }
}
