//! What a test and its workers have in common.

use std::path::{Path, PathBuf};
use std::time::Duration;

use readfirst::{Gate, Id, tools};
use readfirst_postgres::Postgres;
use readfirst_sqlite::{Options, Sqlite};
use serde::{Deserialize, Serialize};

use crate::bank::{Bank, charge, get_order};

pub const VARIABLE: &str = "READFIRST_CRASH_WORKER";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Store {
    Sqlite,
    Postgres,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub test: String,
    store: Store,
    schema: String,
    folder: PathBuf,
    pub lease: Duration,
    pub grace: Duration,
}

impl Setup {
    pub fn new(test: &str, store: Store, folder: &Path) -> Self {
        let (schema, long) = (format!("crash_{}", Id::mint()), Duration::from_secs(600));
        Self { test: test.into(), store, schema, folder: folder.into(), lease: long, grace: long }
    }

    pub fn inherited() -> Option<Self> {
        std::env::var(VARIABLE).ok().map(|json| serde_json::from_str(&json).unwrap())
    }

    pub fn bank(&self) -> Bank {
        Bank::new(&self.folder)
    }

    pub async fn gate(&self) -> Gate {
        let builder = match self.store {
            Store::Sqlite => {
                let options = Options::new().lease(self.lease);
                Gate::builder(Sqlite::open_with(self.folder.join("audit.db"), options).unwrap())
            }
            Store::Postgres => {
                let url = std::env::var("READFIRST_POSTGRES_URL").expect("READFIRST_POSTGRES_URL");
                let options = Postgres::options().schema(&self.schema).lease(self.lease);
                Gate::builder(options.connect(&url).await.unwrap())
            }
        };
        let builder = builder.grace(self.grace).lock_wait(Duration::from_secs(60));
        builder.tools(tools![get_order, charge]).state(self.bank()).sandbox().build().unwrap()
    }
}
