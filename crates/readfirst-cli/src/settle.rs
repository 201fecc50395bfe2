use std::time::Duration;

use anyhow::{Result, ensure};
use readfirst::Id;
use readfirst::audit::{Finding, Status};
use serde_json::Value;

use crate::output::Output;
use crate::store::{Location, each_row, person};
use crate::{Outcome, audit};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("finding").required(true))]
pub(crate) struct Args {
    /// The write's id, as `unsettled` lists it
    call: Id,
    #[command(flatten)]
    location: Location,
    /// It took effect
    #[arg(long, group = "finding")]
    happened: bool,
    /// It had no effect, and a retry may run
    #[arg(long, group = "finding")]
    did_not_happen: bool,
    /// The result that a retry is given [default: null]
    #[arg(long, value_name = "JSON", conflicts_with = "did_not_happen", value_parser = |text: &str| text.parse::<Value>())]
    result: Option<Value>,
    /// Who found out, for the record
    #[arg(long, value_name = "NAME", value_parser = person)]
    by: String,
    /// How long after it stopped the write could still land. Give your gate's `grace`
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    grace: u64,
}

pub(crate) async fn unsettled(location: Location, out: &mut Output) -> Result<Outcome> {
    let (query, mut rows) = (location.query().status(Status::Unknown).limit(usize::MAX), Vec::new());
    each_row(&location.gate().await?, query, |row| rows.push(row)).await?;
    if rows.is_empty() {
        out.remark("No write is unsettled.");
    } else if out.json {
        rows.iter().for_each(|row| out.value(row));
    } else {
        out.table(audit::HEAD, rows.iter().map(audit::cells));
    }
    Ok(Outcome::of(!rows.is_empty()))
}

pub(crate) async fn run(args: Args, out: &mut Output) -> Result<Outcome> {
    let gate = args.location.open().await?.1.grace(Duration::from_secs(args.grace)).build()?;
    let found = gate.audit(args.location.query().id(args.call)).await?;
    ensure!(!found.is_empty(), "there is no call {}", args.call);
    let finding = if args.happened {
        Finding::Happened(args.result.unwrap_or_default())
    } else {
        Finding::DidNotHappen
    };
    let row = gate.settle(args.call, finding, &args.by).await?;
    if out.json {
        out.value(&row)
    } else {
        audit::describe(&row, out)
    }
    Ok(Outcome::Clean)
}
