use std::path::PathBuf;

use anyhow::Result;
use readfirst::export::verify_each;
use serde_json::json;

use crate::Outcome;
use crate::input::{self, at};
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Exports, from `Trace::export` or `readfirst export`. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let (progress, mut findings) = (input::progress(&args.files)?, false);
    for file in &args.files {
        let mut faults = 0;
        let tally = verify_each(input::open(file, &progress)?, |fault| {
            faults += 1;
            let mut value = json!(fault);
            value["file"] = file.to_string_lossy().into();
            progress.suspend(|| {
                if out.json { out.value(&value) } else { out.line(at(file, fault.line(), &fault)) }
            });
        });
        let tally = tally.map_err(|error| at(file, error.line, error.problem))?;
        let verdict = if faults == 0 { "passed".into() } else { format!("FAILED, faults: {faults}") };
        progress.suspend(|| out.remark(format!("{}: {verdict}; {tally}", file.display())));
        findings |= faults > 0;
    }
    Ok(Outcome::of(findings))
}
