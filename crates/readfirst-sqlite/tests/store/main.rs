//! `Sqlite` on real files.

mod conformance;
