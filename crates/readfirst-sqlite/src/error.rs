use std::path::PathBuf;

use readfirst::BoxError;
use rusqlite::ErrorCode;

/// A file could not be opened as a store.
#[derive(Debug, thiserror::Error)]
#[error("cannot open {} as a readfirst store: {problem}", .path.display())]
#[non_exhaustive]
pub struct OpenError {
    /// The path, as it was given.
    pub path: PathBuf,
    /// What is wrong.
    pub problem: Problem,
}

/// Why a file could not be opened as a store.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// There is no store there, and none was to be created.
    #[error("there is no store there")]
    Missing,
    /// It is some other program's database. It was left as it was.
    #[error("it is another program's database; give the store a file of its own")]
    Foreign,
    /// A later release wrote it. It was left as it was.
    #[error("its schema is version {found}, and this release knows up to {known}; upgrade readfirst-sqlite")]
    Newer {
        /// The file's schema version.
        found: u32,
        /// The latest version that this release can use.
        known: u32,
    },
    /// The file system or SQLite refused.
    #[error(transparent)]
    Other(BoxError),
}

/// A failure inside the store. It stays private so that rusqlite's version is no part of the API.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    // serde's own text could quote the row, which may be another tenant's.
    #[error("the store holds a damaged row")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Open(#[from] Problem),
    #[error("{0}")]
    Refused(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn refused(why: impl ToString) -> Self {
        Self::Refused(why.to_string())
    }

    /// Whether the same work may succeed later: the file is locked or the disk is full.
    pub(crate) fn may_pass(&self) -> bool {
        use ErrorCode::{DatabaseBusy, DiskFull, SystemIoFailure};
        let Self::Sqlite(error) = self else { return false };
        matches!(error.sqlite_error_code(), Some(DatabaseBusy | DiskFull | SystemIoFailure))
    }

    pub(crate) fn opening(self, path: PathBuf) -> OpenError {
        let problem = match self {
            Self::Open(problem) => problem,
            other => Problem::Other(other.into()),
        };
        OpenError { path, problem }
    }
}
