//! The embedded durable store for [`readfirst`]: one SQLite file, shared by any number of
//! processes on one host.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("audit.db");
//! let store = readfirst_sqlite::Sqlite::open(path)?;
//! # Ok::<(), readfirst::BoxError>(())
//! ```

mod error;
mod file;
mod options;
mod store;
mod tables;
mod threads;

pub use crate::error::{OpenError, Problem};
pub use crate::options::Options;
pub use crate::store::Sqlite;
