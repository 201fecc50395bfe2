//! The gate beside the plumbing that people already accept, on one small tool, in one run.
//!
//! `cargo run --release --manifest-path benches/peers/Cargo.toml`

mod cedar;
mod gated;
mod rig;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

const ARGUMENTS: &str = r#"{"table":"users","id":42,"note":"hello"}"#;
const RESULT: &str = r#"{"id":42,"changed":true,"length":10}"#;

#[derive(Serialize, Deserialize)]
struct Receipt {
    id: u64,
    changed: bool,
    length: usize,
}

/// The work that every contestant's tool does.
fn work(table: &str, id: u64, note: &str) -> Receipt {
    Receipt { id, changed: true, length: table.len() + note.len() }
}

/// Makes the given number of calls, and says how long they took.
type Contestant = Box<dyn FnMut(u32) -> Duration>;

fn contestant(mut call: impl AsyncFnMut() + 'static) -> Contestant {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    Box::new(move |calls| {
        runtime.block_on(async {
            let started = Instant::now();
            for _ in 0..calls {
                call().await;
            }
            started.elapsed()
        })
    })
}

/// Each contestant's median time for a call, in nanoseconds. They take turns, so that a slow spell
/// of the machine falls on all of them.
fn race<const N: usize>(calls: u32, mut contestants: [Contestant; N]) -> [f64; N] {
    let mut rounds = [const { Vec::new() }; N];
    for _ in 0..41 {
        for (contestant, times) in contestants.iter_mut().zip(&mut rounds) {
            times.push(contestant(calls));
        }
    }
    rounds.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e9 / f64::from(calls)
    })
}

fn main() {
    let [read, write, direct, large_read, large_write, rig, cedar_built, cedar_prebuilt] = race(
        10_000,
        [
            gated::dispatched("view", 10),
            gated::dispatched("annotate", 10),
            gated::direct(10),
            gated::dispatched("view", 1_000_000),
            gated::dispatched("annotate", 1_000_000),
            rig::dispatched(),
            cedar::deciding(false),
            cedar::deciding(true),
        ],
    );
    let [one, two] = race(50_000, [gated::threads(1), gated::threads(2)]);

    println!("{:<58} {:>8} {:>8} {:>6} {:>5}", "", "ours ns", "peer ns", "ratio", "goal");
    let row = |what: &str, ours: f64, peer: f64, goal: f64| {
        let verdict = if peer / ours >= goal { "met" } else { "missed" };
        println!("{what:<58} {ours:>8.0} {peer:>8.0} {:>6.2} {goal:>5.2} {verdict}", peer / ours);
    };
    row("dispatched read, beside rig with no gate", read, rig, 2.0);
    row("dispatched write, beside rig with no gate", write, rig, 2.0);
    row("dispatched write, beside Cedar with its request built", write, cedar_built, 6.0);
    row("direct write, beside Cedar with its request prebuilt", direct, cedar_prebuilt, 4.0);
    row("read at 1,000,000 ledger entries, beside 10", large_read, read, 1.0 / 1.5);
    row("write at 1,000,000 ledger entries, beside 10", large_write, write, 1.0 / 1.5);
    row("writes on 2 threads, beside 1", two, one, 1.6);
}
