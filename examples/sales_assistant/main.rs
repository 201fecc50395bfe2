//! A sales assistant that acts for four kinds of user, with its audit in SQLite.
//!
//! `tools.rs` declares what it can do and `staff.rs` who may do it. Behind them are a SQLite CRM and
//! a quoting service on a loopback port, which is too slow to answer the first quote that it sends.

mod crm;
mod quoting;
mod staff;
#[cfg(test)]
mod tests;
mod tools;

use std::path::Path;

use anyhow::Result;
use readfirst::audit::{Query, Status};
use readfirst::{Gate, GateBuilder, Mode, ToolCall, Trace};
use readfirst_sqlite::Sqlite;
use serde_json::{Value, json};

use crate::crm::Crm;
use crate::quoting::Quoting;

fn gate(folder: &Path, quoting: Quoting) -> Result<GateBuilder> {
    Ok(Gate::builder(Sqlite::open(folder.join("audit.db"))?)
        .tools(tools::all())
        .state(Crm::create(&folder.join("crm.db"))?)
        .state(quoting)
        .tool_mode("draft_quote", Mode::Shadow)
        .strict())
}

/// What `draft_quote` would have done, oldest first: the evidence for taking it out of shadow mode.
async fn shadow_report(gate: &Gate) -> Result<Vec<String>> {
    let rows = gate.audit(Query::new().tool("draft_quote").status(Status::Shadowed)).await?;
    let lines = rows.iter().rev().filter_map(|row| {
        let end = row.end.as_ref()?;
        let held = if end.code.as_deref() == Some("approval_required") { ", after confirming" } else { "" };
        Some(format!("for {}{held}: {}", row.origin.actor, end.text))
    });
    Ok(lines.collect())
}

async fn show(trace: &Trace, tool: &str, arguments: Value) {
    let call = ToolCall::from_value(tool, &arguments);
    println!("{:>8} -> {call}", trace.scope().actor());
    println!("{:>8} <- {}", "", trace.dispatch([call]).await[0].text());
}

#[tokio::main]
async fn main() -> Result<()> {
    let (folder, quoting) = (tempfile::tempdir()?, quoting::serve().await?);
    let gate = gate(folder.path(), quoting.clone())?.build()?;
    let [intern, support, rep, manager] = staff::scopes()?.map(|scope| gate.trace(scope));

    println!("# Reads are limited by account and by classification");
    show(&rep, "get_account", json!({"account": 4471})).await;
    show(&rep, "get_account", json!({"account": 5800})).await;
    show(&rep, "get_document", json!({"account": 4471, "name": "margins"})).await;
    show(&manager, "get_document", json!({"account": 4471, "name": "margins"})).await;

    println!("\n# Drafting is in shadow mode, and credit limits already apply");
    show(&rep, "draft_quote", json!({"account": 4471, "cents": 120_000})).await;
    show(&rep, "draft_quote", json!({"account": 4471, "cents": 2_500_000})).await;
    show(&manager, "get_account", json!({"account": 4471})).await;
    show(&manager, "draft_quote", json!({"account": 4471, "cents": 2_500_000})).await;

    println!("\n# A quote is sent, the answer is lost, and the model tries again");
    let quote = json!({"account": 4471, "quote": 1, "cents": 90_000});
    show(&manager, "get_quote", json!({"account": 4471, "quote": 1})).await;
    show(&manager, "send_quote", quote.clone()).await;
    show(&manager, "send_quote", quote).await;
    println!("Emails to the customer: {}", quoting.sent().await?.len());

    println!("\n# A ticket follows a search");
    let ticket = json!({"account": 4471, "title": "Invoice is missing"});
    show(&support, "open_ticket", ticket.clone()).await;
    show(&support, "search_tickets", json!({"account": 4471, "text": "invoice"})).await;
    show(&support, "open_ticket", ticket).await;

    println!("\n# Looking at an order is a write, which anyone may make");
    show(&intern, "get_order_status", json!({"account": 4471, "order": 7})).await;

    println!("\n# What draft_quote would have done");
    shadow_report(&gate).await?.iter().for_each(|line| println!("{line}"));

    println!("\n# Every write asked for on account 4471");
    for row in gate.audit(Query::new().writes().argument("account", 4471)).await?.iter().rev() {
        let settled = row.settlement.as_ref().map(|by| format!(", settled by {}", by.by)).unwrap_or_default();
        println!("{:<8} {:<17} {}{settled}", row.origin.actor.as_str(), row.tool.as_str(), row.status);
    }
    Ok(gate.shutdown().await?)
}
