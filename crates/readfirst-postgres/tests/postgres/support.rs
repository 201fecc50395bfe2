use std::sync::LazyLock;

use readfirst::Id;
use readfirst_postgres::{Options, Postgres};
use tokio::runtime::Runtime;

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

/// A schema of its own on the throwaway server.
pub struct Database {
    pub url: String,
    pub schema: String,
}

impl Database {
    pub fn new() -> Self {
        let url = std::env::var("READFIRST_POSTGRES_URL").expect("run this under .ci/with-postgres");
        Self { url, schema: format!("test_{}", Id::mint()) }
    }

    pub fn options(&self) -> Options {
        Postgres::options().schema(&self.schema)
    }

    pub fn open(&self) -> Postgres {
        wait(self.options().connect(&self.url)).unwrap()
    }
}
