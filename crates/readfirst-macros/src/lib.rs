//! The macros of `readfirst`. Use them through that crate.
