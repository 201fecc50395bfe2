//! A bank that makes every charge it is sent, whatever its key. Its books are a file.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use readfirst::{Call, Id, tool};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

/// What a worker says on entering the body of a charge.
pub const CHARGING: &str = "charging";

pub struct Bank {
    books: PathBuf,
    /// While this file exists, charges wait.
    pub closed: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Charge {
    pub order: u32,
    pub call: Id,
    key: String,
}

impl Bank {
    pub fn new(folder: &Path) -> Self {
        Self { books: folder.join("books"), closed: folder.join("closed") }
    }

    /// Each entry starts a line, so one that a kill cut short spoils no other, and is no charge.
    pub fn charges(&self) -> Vec<Charge> {
        self.read().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn has(&self, key: &str) -> bool {
        self.read().contains(&format!(r#""key":"{key}"}}"#))
    }

    fn read(&self) -> String {
        if self.books.exists() { fs::read_to_string(&self.books).unwrap() } else { String::new() }
    }
}

/// Fetch an order. It does not say whether it has been charged.
#[tool(kind = "read", resource = "order:{order}")]
pub async fn get_order(order: u32) -> io::Result<u32> {
    Ok(order)
}

/// Charge for an order.
#[tool(
    kind = "write",
    resource = "order:{order}",
    requires = "charge",
    reconcile = async |bank, call| io::Result::Ok(bank.has(&call.key()).then(|| "charged".to_owned())),
)]
pub async fn charge(#[state] bank: &Bank, order: u32) -> io::Result<String> {
    let call = Call::current().unwrap();
    let latency = Duration::from_millis(1);
    println!("> {CHARGING}");
    sleep(latency).await;
    while bank.closed.exists() {
        sleep(latency).await;
    }
    let entry = serde_json::to_string(&Charge { order, call: call.id(), key: call.key() })?;
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(&bank.books)?
        .write_all(format!("\n{entry}").as_bytes())?;
    sleep(latency).await;
    Ok("charged".into())
}
