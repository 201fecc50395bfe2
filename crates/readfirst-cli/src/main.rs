//! The `readfirst` command.

mod audit;
mod input;
mod output;
mod plans;
mod replay;
mod settle;
mod stats;
mod store;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::output::Output;

/// Judge an agent's run from its record, and work with a readfirst audit log.
#[derive(Parser)]
#[command(name = "readfirst", version, after_help = "Exit status: 0 clean, 1 findings, 2 bad input.")]
struct Cli {
    /// Print JSON Lines
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report what the gate would have refused in recorded conversations
    Replay(replay::Args),
    /// Name each write in exported traces that ran without its read
    Verify(verify::Args),
    /// List calls from the audit log, newest first
    Audit(audit::Args),
    /// Print every trace that has a matching call, for `verify`
    Export(store::Selection),
    /// Count calls by tool and outcome
    Stats(store::Selection),
    /// List the writes whose outcome is unknown
    Unsettled(store::Location),
    /// Record whether an unknown write happened, and free its resources
    Settle(settle::Args),
    /// Review the plans that wait for a person
    #[command(subcommand)]
    Plans(plans::Command),
}

/// How a command that could do its work ended.
enum Outcome {
    Clean,
    Findings,
}

impl Outcome {
    fn of(findings: bool) -> Self {
        if findings { Self::Findings } else { Self::Clean }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    let out = &mut Output::new(cli.json);
    let outcome = match cli.command {
        Command::Replay(args) => replay::run(&args, out),
        Command::Verify(args) => verify::run(&args, out),
        Command::Audit(args) => audit::list(args, out).await,
        Command::Export(selection) => audit::export(selection, out).await,
        Command::Stats(selection) => stats::run(selection, out).await,
        Command::Unsettled(location) => settle::unsettled(location, out).await,
        Command::Settle(args) => settle::run(args, out).await,
        Command::Plans(command) => plans::run(command, out).await,
    };
    let flushed = out.finish();
    match outcome.and_then(|outcome| Ok(flushed.map(|()| outcome)?)) {
        Ok(Outcome::Clean) => ExitCode::SUCCESS,
        Ok(Outcome::Findings) => ExitCode::from(1),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", output::inert(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}
