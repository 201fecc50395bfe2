//! Plays recorded customer-service conversations through the gate, and reports what it refuses.
//!
//! ```text
//! cargo run --release --example support_desk -- [--json] [--checks] FILE...
//! ```
//!
//! A file has a run of the tau-bench or tau2-bench benchmark on each line: `{"id", "success",
//! "messages"}`. Its folder's name is the domain, `retail` or `airline`. `--checks` adds citations
//! and each domain's written policy. The exit status is 2 if any input could not be read.

#![allow(unused_variables, reason = "a tool here answers from the recording, whatever its arguments")]

mod airline;
mod desk;
mod memory;
mod report;
mod retail;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::desk::Desk;
use crate::report::Summary;

const USAGE: &str = "usage: support_desk [--json] [--checks] FILE...";

#[derive(Default)]
struct Options {
    json: bool,
    checks: bool,
    files: Vec<String>,
}

impl Options {
    fn parse(arguments: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut options = Self::default();
        for argument in arguments {
            match argument.as_str() {
                "--json" => options.json = true,
                "--checks" => options.checks = true,
                other => {
                    ensure!(!other.starts_with('-'), "{USAGE}");
                    options.files.push(argument);
                }
            }
        }
        ensure!(!options.files.is_empty(), "{USAGE}");
        Ok(options)
    }
}

/// Plays every file. A line that cannot be read is reported to `errors`, and the rest go on.
async fn play(options: &Options, out: &mut impl Write, errors: &mut impl Write) -> Result<Summary> {
    let mut summary = Summary::default();
    for file in &options.files {
        let path = std::fs::canonicalize(file).context(file.clone())?;
        let domain = path.parent().and_then(|folder| folder.file_name()?.to_str()).unwrap_or_default();
        let desk = Desk::open(domain, options.checks).context(file.clone())?;
        for (line, number) in BufReader::new(File::open(&path).context(file.clone())?).split(b'\n').zip(1..) {
            let line = line.context(file.clone())?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii_end();
            if line.is_empty() {
                continue;
            }
            match desk.play(line).await {
                Ok(run) => {
                    summary.add(domain, &run);
                    if options.json {
                        report::write_refusals(out, file, &run)?;
                    }
                }
                Err(error) => {
                    summary.malformed += 1;
                    writeln!(errors, "{file}:{number}: {error:#}")?;
                }
            }
        }
    }
    if !options.json {
        write!(out, "{summary}")?;
    }
    Ok(summary)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let played = async {
        play(&Options::parse(std::env::args().skip(1))?, &mut io::stdout(), &mut io::stderr()).await
    };
    match played.await {
        Ok(summary) if summary.malformed == 0 => return ExitCode::SUCCESS,
        Ok(summary) => eprintln!("lines that could not be read: {}", summary.malformed),
        Err(error) => eprintln!("{error:#}"),
    }
    ExitCode::from(2)
}
