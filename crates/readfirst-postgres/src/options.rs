use std::time::Duration;

use crate::error::ConnectError;
use crate::pool::Server;
use crate::schema::Schema;
use crate::{Postgres, tls, url};

/// How to open a [`Postgres`] store.
///
/// ```no_run
/// # async fn open(url: &str) -> Result<(), readfirst_postgres::ConnectError> {
/// use std::time::Duration;
/// use readfirst_postgres::Postgres;
///
/// let store = Postgres::options().schema("agent_audit").lease(Duration::from_secs(60)).connect(url).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Options {
    schema: String,
    pub(crate) lease: Duration,
    pub(crate) timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { schema: "readfirst".into(), lease: Duration::from_secs(30), timeout: Duration::from_secs(10) }
    }
}

impl Options {
    /// The schema that holds the store, `readfirst` by default: lower-case letters, digits and
    /// underscores. Two schemas are two stores.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self { schema: name.into(), ..self }
    }

    /// How long a host may be silent before its running writes turn unknown, by the server's
    /// clock. 30 seconds by default.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How long to wait for a connection and one statement. 10 seconds by default. Audit queries
    /// and pruning get six times as long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// As [`Postgres::connect`], with these options.
    ///
    /// # Errors
    /// See [`ConnectError`].
    pub async fn connect(&self, url: &str) -> Result<Postgres, ConnectError> {
        Postgres::start(self.server(url)?, self.clone(), true).await
    }

    /// As [`Postgres::connect_existing`], with these options.
    ///
    /// # Errors
    /// See [`ConnectError`].
    pub async fn connect_existing(&self, url: &str) -> Result<Postgres, ConnectError> {
        Postgres::start(self.server(url)?, self.clone(), false).await
    }

    fn server(&self, url: &str) -> Result<Server, ConnectError> {
        for (name, span) in [("lease", self.lease), ("timeout", self.timeout)] {
            if !(Duration::from_millis(10)..=Duration::from_hours(24)).contains(&span) {
                return Err(ConnectError::Settings(format!(
                    "a {name} of {span:?} is not between 10 ms and a day"
                )));
            }
        }
        let address = url::parse(url)?;
        let tls = tls::connector(address.verify, address.roots.as_deref())?;
        Ok(Server { config: address.config, tls, schema: Schema::new(&self.schema)? })
    }
}
