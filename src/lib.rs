//! The package that owns the examples, end-to-end tests and benchmarks. It has no code of its own.
