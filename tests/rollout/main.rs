//! Bringing the gate into service: modes, the test guard, the testing helpers and redaction.

mod guard;
mod modes;
mod notes;
mod redaction;
mod retries;
