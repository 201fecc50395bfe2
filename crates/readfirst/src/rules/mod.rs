//! Floor 3: the rules. Each is a pure function of a declaration, a scope, a ledger and facts that
//! are handed in. None does I/O, reads a clock or takes a lock.

pub(crate) mod authority;
pub(crate) mod earlier;
pub(crate) mod grounding;
pub(crate) mod outcome;
pub(crate) mod remedy;
pub(crate) mod targets;
#[cfg(test)]
mod tests;
pub(crate) mod wiring;
