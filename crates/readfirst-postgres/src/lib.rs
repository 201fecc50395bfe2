//! The PostgreSQL store of [`readfirst`]: one audit log, one set of holds and one list of plans
//! for every host that connects to the same database.
//!
//! ```no_run
//! # async fn open() -> Result<(), readfirst_postgres::ConnectError> {
//! use readfirst_postgres::Postgres;
//!
//! let store = Postgres::connect("postgres://agent:secret@db.example.com/shop").await?;
//! # Ok(()) }
//! ```
//!
//! Hand the store to `Gate::builder`. People can query the tables `readfirst.calls` and
//! `readfirst.plans` with SQL.

mod encode;
mod error;
mod options;
mod plans;
mod pool;
mod rows;
mod schema;
mod select;
mod store;
mod tls;
mod url;
mod worker;
mod writer;

pub use crate::error::ConnectError;
pub use crate::options::Options;
pub use crate::schema::FORMAT;
pub use crate::store::Postgres;
