//! `cargo bench -p readfirst-sqlite [-- writes | syncs | queries]`. `syncs` needs strace.
//!
//! The files go in the temporary folder, so point `TMPDIR` at the disk that you care about.

mod calls;
mod queries;
mod syncs;
mod writes;

use std::time::Duration;

type Result<T = ()> = std::result::Result<T, readfirst::BoxError>;

#[tokio::main]
async fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["--traced", load] = arguments[..] {
        return syncs::traced(load).await;
    }
    let wanted = |part| arguments == ["--bench"] || arguments.contains(&part);
    if wanted("writes") {
        writes::run().await?;
    }
    if wanted("queries") {
        queries::run().await?;
    }
    if wanted("syncs") {
        syncs::run()?;
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}
