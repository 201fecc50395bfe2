//! The time of a write, beside a plain audit's. Rounds alternate, and the medians are compared.

use std::time::Instant;

use readfirst::audit::Query;
use readfirst_sqlite::Sqlite;

use crate::calls::{Plain, gate, gated};
use crate::{Result, median};

const ROUNDS: usize = 9;

pub async fn run() -> Result {
    let folder = tempfile::tempdir()?;
    let plain = Plain::open(&folder.path().join("plain.db"))?;
    let gate = gate(Sqlite::open(folder.path().join("audit.db"))?)?;
    // A log that is still growing is slower to sync, so both grow to their full size first.
    plain.run(1, 4500);
    gated(&gate, 1, 1, 2000).await?;

    for (callers, plain_writes, writes) in [(1, 600, 600), (64, 10, 200)] {
        let (mut theirs, mut ours, mut indexed) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            theirs.push(plain.run(callers, plain_writes) / (callers * plain_writes));
            let began = Instant::now();
            ours.push(gated(&gate, callers, 1, writes).await? / (callers * writes));
            gate.audit(Query::new().limit(1)).await?;
            indexed.push(began.elapsed() / (callers * writes));
        }
        let theirs = median(theirs);
        println!("{callers} writing: the plain audit takes {theirs:.1?} a write");
        for (what, time) in [("readfirst", median(ours)), ("  with indexing for queries", median(indexed))] {
            println!("  {what:<28}{time:>9.1?}  {:.2} times the throughput", theirs.div_duration_f64(time));
        }
    }
    for (callers, reads) in [(1, 20_000), (64, 2000)] {
        let time = gated(&gate, callers, reads, 0).await? / (callers * reads);
        println!("{callers} reading: {time:.1?} a read");
        gate.audit(Query::new().limit(1)).await?;
    }
    Ok(())
}
