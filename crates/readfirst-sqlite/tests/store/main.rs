//! `Sqlite` on real files.

mod conformance;
mod erasure;
mod faults;
mod format;
mod opening;
mod queries;
mod sample;
