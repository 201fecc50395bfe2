//! Judging a run from its record: replay, manifests, export and verify.

mod desk;
#[cfg(feature = "manifest")]
mod manifest;
mod replay;
mod verify;
