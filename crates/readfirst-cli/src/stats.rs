use std::collections::BTreeMap;

use anyhow::Result;
use readfirst::audit::Status;
use serde_json::json;

use crate::output::{Output, brief, share};
use crate::store::{Selection, each_row};
use crate::{Outcome, audit};

pub(crate) async fn run(selection: Selection, out: &mut Output) -> Result<Outcome> {
    let gate = selection.location.gate().await?;
    let (mut groups, mut calls, mut refused, mut warned) = (BTreeMap::new(), 0, 0, 0);
    each_row(&gate, selection.query(), |row| {
        let code = row.end.as_ref().and_then(|end| end.code.clone());
        let tool = match code.as_deref() {
            Some("unknown_tool") => "(unknown)",
            // What the host showed or removed is no call.
            None if row.tool.starts_with('(') => return,
            _ => &row.tool,
        };
        let fields = (row.status, code, row.warning.clone());
        groups.entry((tool.to_owned(), audit::status(&row))).or_insert((fields, 0_usize)).1 += 1;
        calls += 1;
        refused += usize::from(row.status == Status::Refused);
        warned += usize::from(row.warning.is_some());
    })
    .await?;
    if out.json {
        for ((tool, _), ((status, code, warning), calls)) in groups {
            out.value(
                &json!({"tool": tool, "status": status, "code": code, "warning": warning, "calls": calls}),
            );
        }
        return Ok(Outcome::Clean);
    }
    let rows =
        groups.into_iter().map(|((tool, status), (_, calls))| [brief(&tool), status, calls.to_string()]);
    out.table(["TOOL", "STATUS", "CALLS"], rows);
    out.line("");
    out.line(format!("Calls refused: {}", share(refused, calls)));
    out.line(format!("Calls let pass in warn mode: {}", share(warned, calls)));
    Ok(Outcome::Clean)
}
