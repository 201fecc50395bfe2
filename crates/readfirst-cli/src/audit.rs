use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use readfirst::Id;
use readfirst::audit::{Finding, Row};

use crate::Outcome;
use crate::output::{Output, brief, joined, time, who};
use crate::store::{Selection, each_row};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show all that is on record about this one call
    call: Option<Id>,
    #[command(flatten)]
    selection: Selection,
    /// At most this many calls
    #[arg(short = 'n', long, default_value_t = 100)]
    limit: usize,
}

pub(crate) async fn list(args: Args, out: &mut Output) -> Result<Outcome> {
    let gate = args.selection.location.gate().await?;
    let mut query = args.selection.query().limit(args.limit.saturating_add(1));
    query.id = args.call;
    let (mut count, mut lines) = (0, Vec::new());
    each_row(&gate, query, |row| {
        count += 1;
        match args.call {
            _ if count > args.limit => {}
            _ if out.json => out.value(&row),
            Some(_) => describe(&row, out),
            None => lines.push(cells(&row)),
        }
    })
    .await?;
    if !lines.is_empty() {
        out.table(HEAD, lines);
    }
    match args.call {
        Some(call) => ensure!(count > 0, "there is no call {call}"),
        None if count == 0 => out.remark("No call matches."),
        None if count > args.limit => out.remark("There are older calls; raise --limit to see them."),
        None => {}
    }
    Ok(Outcome::Clean)
}

pub(crate) async fn export(selection: Selection, out: &mut Output) -> Result<Outcome> {
    let (gate, mut traces) = (selection.location.gate().await?, BTreeSet::new());
    each_row(&gate, selection.query(), |row| _ = traces.insert(row.origin.trace)).await?;
    ensure!(!traces.is_empty(), "no call matches, so there is nothing to export");
    for trace in traces {
        gate.export(trace).await?.lines().for_each(|line| out.line(line));
    }
    Ok(Outcome::Clean)
}

pub(crate) const HEAD: [&str; 7] = ["STARTED", "CALL", "ACTOR", "TOOL", "RESOURCES", "STATUS", "OUTCOME"];

pub(crate) fn cells(row: &Row) -> [String; 7] {
    let outcome = row.result().or_else(|| row.end.as_ref().map(|end| end.text.clone()));
    [
        time(row.started),
        row.id.to_string(),
        brief(&who(&row.origin.actor, &row.origin.tenant)),
        brief(&row.tool),
        brief(&joined(row.resources())),
        status(row),
        brief(&outcome.unwrap_or_default()),
    ]
}

/// The status, with the refusal's code and the one that warn mode let pass.
pub(crate) fn status(row: &Row) -> String {
    let code = row.end.as_ref().and_then(|end| end.code.as_ref()).map(|code| format!(": {code}"));
    let warning = row.warning.as_ref().map(|code| format!(" despite {code}"));
    format!("{}{}{}", row.status, code.unwrap_or_default(), warning.unwrap_or_default())
}

pub(crate) fn describe(row: &Row, out: &mut Output) {
    let origin = &row.origin;
    out.field("call", row.id);
    out.field("trace", format!("{}{}", origin.trace, if origin.ungrounded { " (ungrounded)" } else { "" }));
    out.field("within", joined(row.within));
    out.field("actor", who(&origin.actor, &origin.tenant));
    if let Some(plan) = &origin.plan {
        out.field(
            "plan",
            format!("{}, proposed by {}, approved by {}", plan.id, plan.proposer, plan.approver),
        );
    }
    out.field("tool", &row.tool);
    out.field("arguments", &row.arguments);
    for target in &row.targets {
        let reads = joined(target.ground.iter().flat_map(|ground| &ground.calls));
        out.field(if target.changes { "changes" } else { "reads" }, &target.resource);
        out.field("  shown by", reads);
    }
    out.field("key", joined(row.kind.writes().then_some(row.key)));
    out.field("started", time(row.started));
    out.field("status", status(row));
    for (label, end) in [("ended", row.end.as_ref()), ("ended late", row.late.as_deref())] {
        out.field(label, joined(end.map(|end| format!("{} as {}: {}", time(end.at), end.status, end.text))));
    }
    out.field("held as plan", joined(row.end.as_ref().and_then(|end| end.plan)));
    if let Some(settlement) = &row.settlement {
        let finding = match &settlement.finding {
            Finding::Happened(result) => format!("it happened, with the result {result}"),
            Finding::DidNotHappen => "it did not happen".into(),
        };
        out.field("settled", format!("{} by {}: {finding}", time(settlement.at), settlement.by));
    }
}
