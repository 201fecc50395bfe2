use std::time::Duration;

/// How to open a store, for [`Sqlite::open_with`](crate::Sqlite::open_with).
///
/// ```
/// use std::time::Duration;
/// use readfirst_sqlite::{Options, Sqlite};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("audit.db");
/// let store = Sqlite::open_with(path, Options::new().lease(Duration::from_secs(10)))?;
/// # Ok::<(), readfirst::BoxError>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub(crate) create: bool,
    pub(crate) lease: Duration,
    pub(crate) busy_timeout: Duration,
}

impl Options {
    /// The defaults, which [`Sqlite::open`](crate::Sqlite::open) uses.
    #[must_use]
    pub fn new() -> Self {
        Self { create: true, lease: Duration::from_secs(30), busy_timeout: Duration::from_secs(5) }
    }

    /// Whether to create the store if there is none. The default is to.
    #[must_use]
    pub fn create(self, create: bool) -> Self {
        Self { create, ..self }
    }

    /// How long after this process falls silent its running writes turn `unknown`. The default is
    /// 30 seconds and the least is 10 ms. Leases are renewed, so this does not limit a write.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.clamp(Duration::from_millis(10), LONGEST), ..self }
    }

    /// How long to wait for another connection's lock on the file before refusing a write. The
    /// default is 5 seconds.
    #[must_use]
    pub fn busy_timeout(self, timeout: Duration) -> Self {
        Self { busy_timeout: timeout.min(LONGEST), ..self }
    }
}

/// SQLite counts a wait in milliseconds, in 32 bits. That is 24 days.
const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
