//! Disk syncs, as strace counts them, less those of opening and closing an idle store.

use std::process::Command;

use readfirst_sqlite::Sqlite;

use crate::Result;
use crate::calls::{gate, gated};

const CALLS: u32 = 6400;

pub async fn traced(load: &str) -> Result {
    let folder = tempfile::tempdir()?;
    let gate = gate(Sqlite::open(folder.path().join("audit.db"))?)?;
    let (callers, reads, writes) = serde_json::from_str(load)?;
    gated(&gate, callers, reads, writes).await.map(drop)
}

fn count(load: [u32; 3]) -> Result<u32> {
    let mut strace = Command::new("strace");
    strace.args(["-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync"]).arg(std::env::current_exe()?);
    let traced = strace.args(["--traced", &format!("{load:?}")]).output();
    let traced = traced.map_err(|error| format!("cannot run strace: {error}"))?;
    let calls = String::from_utf8(traced.stderr)?;
    if !traced.status.success() {
        return Err(calls.into());
    }
    Ok(calls.matches("sync(").count().try_into()?)
}

pub fn run() -> Result {
    let idle = count([1, 1, 0])?;
    let loads = [("reads", [1, CALLS, 0]), ("writes", [1, 1, CALLS]), ("writes by 64", [64, 1, CALLS / 64])];
    for (what, load) in loads {
        let syncs = count(load)?.saturating_sub(idle);
        println!("{CALLS} {what}: {syncs} syncs, {:.3} each", f64::from(syncs) / f64::from(CALLS));
    }
    Ok(())
}
