//! What `Files` adds to a read and to an edit, beside the same work with no gate.
//!
//! `cargo bench --bench files`

#[path = "../examples/coding_agent/tools.rs"]
mod tools;

use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use readfirst::{Files, Gate, Memory, ResourceType, Scope};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let files = Files::open(&folder)?;
    let gate = Gate::builder(Memory::new()).sandbox().files(files.clone()).tools(tools::all()).build()?;
    let trace = gate.trace(Scope::new("bench").grant(tools::EDIT));
    let place = folder.path().join("file");

    for (size, bytes, rounds) in [("1 kB", 1_000, 1_000), ("100 MB", 100_000_000, 5)] {
        std::fs::write(&place, format!("mark\n{}", format!("{:49}\n", "a line").repeat(bytes / 50)))?;
        let version = median(rounds, async || {
            files.version("file", trace.scope()).await.map_err(anyhow::Error::from_boxed).map(drop)
        });
        println!("{size:>6}  version  {:>10.1?}", version.await?);

        let bare = median(rounds, async || {
            black_box(tokio::fs::read_to_string(&place).await?.split_inclusive('\n').count());
            Ok(())
        });
        let gated = median(rounds, async || {
            trace.run(tools::read_file(&files, "file", None, Some(20))).await.map(drop)
        });
        report(size, "read", gated.await?, bare.await?);

        let bare = median(rounds, async || {
            let text = tokio::fs::read_to_string(&place).await?;
            black_box((text.contains("\r\n"), text.find("mark") == text.rfind("mark")));
            let (text, folder, place) =
                (text.replacen("mark", black_box("mark"), 1), folder.path().to_owned(), place.clone());
            let replace = move || {
                let mut new = tempfile::NamedTempFile::new_in(folder)?;
                new.write_all(text.as_bytes())?;
                new.as_file().sync_data()?;
                Ok(new.persist(place).map(drop)?)
            };
            tokio::task::spawn_blocking(replace).await?
        });
        let gated =
            median(rounds, async || trace.run(tools::edit_file(&files, "file", "mark", "mark")).await);
        report(size, "edit", gated.await?, bare.await?);
    }
    Ok(())
}

async fn median(rounds: usize, work: impl AsyncFn() -> anyhow::Result<()>) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let started = Instant::now();
        work().await?;
        times.push(started.elapsed());
    }
    times.sort_unstable();
    Ok(times[rounds / 2])
}

fn report(size: &str, work: &str, gated: Duration, bare: Duration) {
    let ratio = gated.div_duration_f64(bare);
    println!("{size:>6}  {work:<7}  {gated:>10.1?} gated  {bare:>10.1?} bare  {ratio:.2}x");
}
