//! The real binary, run as a user runs it.

mod files;
mod recorded;
mod stores;
mod support;
