use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use deadpool_postgres::{HookError, PoolError};
use readfirst::store::StoreError;

use crate::schema::FORMAT;

/// Why a store could not be opened. It never holds the password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The URL, an option or the database's encoding cannot be used.
    #[error("{0}")]
    Settings(String),
    /// The server could not be reached, or refused.
    #[error("{0}")]
    Server(String),
    /// [`connect_existing`](crate::Postgres::connect_existing) found no store.
    #[error("there is no readfirst store in schema \"{schema}\" of this database")]
    NoStore {
        /// Where it looked.
        schema: String,
    },
    /// The store is in a newer format than this release knows, or in an older one that
    /// [`connect_existing`](crate::Postgres::connect_existing) does not migrate.
    #[error(
        "the store in schema \"{schema}\" has format {found}, and readfirst-postgres {} uses format {FORMAT}",
        env!("CARGO_PKG_VERSION")
    )]
    Format {
        /// The store's schema.
        schema: String,
        /// The store's format.
        found: i32,
    },
}

/// A request that failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("PostgreSQL: {text}")]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// The connection broke. Another may work at once.
    Lost,
    /// The server is slow, full or unwilling. It may do better later.
    Refused,
    /// The data is at fault, and always will be.
    Data,
}

impl Fault {
    pub(crate) fn refused(text: impl Display) -> Self {
        Self { kind: FaultKind::Refused, text: text.to_string() }
    }

    pub(crate) fn too_slow(limit: Duration) -> Self {
        Self::refused(format_args!("no answer within {limit:?}"))
    }

    pub(crate) fn closed() -> Self {
        Self::refused("the store was closed")
    }

    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self { kind: FaultKind::Data, text: format!("the store holds something unreadable: {cause}") }
    }
}

/// An error and its sources. The driver's own text names only the kind of failure.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            return Self { kind: FaultKind::Lost, text: describe(&error) };
        };
        let code = reported.code().code();
        let kind = match code.get(..2) {
            Some("08" | "40" | "57") => FaultKind::Lost,
            Some("22" | "23" | "54") => FaultKind::Data,
            _ => FaultKind::Refused,
        };
        // The detail is left out: it can quote other callers' rows.
        Self { kind, text: format!("{} (SQLSTATE {code})", reported.message()) }
    }
}

impl From<PoolError> for Fault {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => error.into(),
            other => Self::refused(other),
        }
    }
}

impl From<serde_json::Error> for Fault {
    // serde's own text could quote the row, which may be another tenant's.
    fn from(_: serde_json::Error) -> Self {
        Self::damaged("a row or plan")
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        Self::new(fault)
    }
}

impl From<Fault> for ConnectError {
    fn from(fault: Fault) -> Self {
        Self::Server(fault.to_string())
    }
}
