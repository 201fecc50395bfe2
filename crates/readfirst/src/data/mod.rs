//! Floor 1: plain data, with no I/O and no knowledge of the gate.

pub(crate) mod capability;
pub(crate) mod declaration;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod id;
pub(crate) mod message;
pub(crate) mod needles;
pub(crate) mod pattern;
pub(crate) mod plan;
pub(crate) mod query;
pub(crate) mod record;
pub(crate) mod resource;
pub(crate) mod row;
pub(crate) mod scope;
pub(crate) mod seen;
pub(crate) mod template;
pub(crate) mod text;
pub(crate) mod time;

/// Any error, boxed.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Map<K, V> = foldhash::HashMap<K, V>;
