//! What the assistant can do.

use anyhow::{Context, Result};
use readfirst::{Call, Outcome, Resource, Tool, tool, tools};

use crate::crm::Crm;
use crate::quoting::{Quote, Quoting, Receipt};

pub fn all() -> Vec<Tool> {
    tools![
        get_account,
        get_document,
        get_quote,
        draft_quote,
        send_quote,
        search_tickets,
        open_ticket,
        get_order_status
    ]
}

/// Fetch an account.
#[tool(kind = "read", resource = "account:{account}")]
async fn get_account(#[state] crm: &Crm, account: u32) -> Result<String> {
    crm.one("SELECT name || ', ' || terms FROM accounts WHERE id = ?", [account])
}

/// Fetch one of an account's documents: brochure, contract or margins.
#[tool(
    kind = "read",
    resource = "document:{account}/{name}",
    permitted = async |crm, account, name, call| {
        let sql = "SELECT classification FROM documents WHERE account = ? AND name = ?";
        Ok(call.scope().is_cleared_for(&crm.one::<String>(sql, (account, name))?))
    },
)]
async fn get_document(#[state] crm: &Crm, account: u32, name: &str) -> Result<String> {
    crm.one("SELECT text FROM documents WHERE account = ? AND name = ?", (account, name))
}

/// Fetch a quote.
#[tool(kind = "read", resource = "quote:{account}/{quote}", timeout = "30s")]
async fn get_quote(#[state] quoting: &Quoting, account: u32, quote: u32) -> Result<Quote> {
    quoting.quote(account, quote).await
}

/// Draft a quote. The customer does not see it until it is sent.
#[tool(
    kind = "write",
    needs = "nothing",
    reads = "account:{account}",
    requires = "draft_quotes",
    reversible = true,
    confirm = |cents| *cents > 1_000_000,
    preview = async |account, cents| format!("a draft of {} for account {account}", dollars(*cents)),
)]
async fn draft_quote(
    #[state] quoting: &Quoting,
    account: u32,
    #[limit("credit")] cents: u64,
) -> Result<Quote> {
    quoting.draft(account, cents).await
}

/// Email a quote to the customer.
#[tool(
    kind = "write",
    resource = "quote:{account}/{quote}",
    requires = "send_quotes",
    external = true,
    reversible = false,
    timeout = "2s",
    check = |account, quote, cents, call| {
        let seen: Quote = call.seen(format!("quote:{account}/{quote}"))?;
        if seen.cents == *cents { Ok(()) } else { Err(format!("it is for {}", dollars(seen.cents)).into()) }
    },
    on_error = |error| never_sent(error).then_some(Outcome::Failed),
    reconcile = async |quoting, call| quoting.receipt(&call.key()).await,
)]
async fn send_quote(
    #[state] quoting: &Quoting,
    account: u32,
    quote: u32,
    /// The quote's total.
    #[limit("credit")]
    cents: u64,
) -> Result<Receipt> {
    let key = Call::current().context("not inside a tool")?.key();
    quoting.send(Receipt { account, quote, cents, key }).await
}

/// Find an account's tickets by a word in their titles.
#[tool(kind = "read", permitted = |account, call| may_see(call, *account))]
async fn search_tickets(#[state] crm: &Crm, account: u32, text: &str) -> Result<Vec<String>> {
    crm.all("SELECT title FROM tickets WHERE account = ? AND instr(lower(title), lower(?))", (account, text))
}

/// Open a ticket, if a search shows that there is none for this problem.
#[tool(
    kind = "write",
    needs = "nothing",
    requires = "open_tickets",
    reversible = true,
    preconditions = ["search_tickets"],
    permitted = |account, call| may_see(call, *account),
)]
async fn open_ticket(#[state] crm: &Crm, account: u32, title: &str) -> Result<String> {
    crm.one(
        "INSERT INTO tickets (account, title) VALUES (?, ?) RETURNING 'Opened ticket ' || id",
        (account, title),
    )
}

/// Say where an order is.
// It changes a flag, so it is a write and is audited as one. It names no resource and every role
// has its capability, so it needs no read, takes no lock and makes nobody's read stale.
#[tool(
    kind = "write",
    needs = "nothing",
    requires = "view_orders",
    reversible = false,
    idempotent = true,
    side_effects = ["marks the order as viewed"],
    permitted = |account, call| may_see(call, *account),
)]
async fn get_order_status(#[state] crm: &Crm, account: u32, order: u32) -> Result<String> {
    crm.one("UPDATE orders SET viewed = 1 WHERE account = ? AND id = ? RETURNING status", [account, order])
}

fn may_see(call: &Call, account: u32) -> bool {
    call.scope().may_read(&Resource::new("account", account))
}

/// Only a connection that never opened, or the service's own rejection, proves that no mail left.
fn never_sent(error: &anyhow::Error) -> bool {
    let rejected = |error: &reqwest::Error| error.status().is_some_and(|status| status.is_client_error());
    error.downcast_ref::<reqwest::Error>().is_some_and(|error| error.is_connect() || rejected(error))
}

fn dollars(cents: u64) -> String {
    format!("${}.{:02}", cents / 100, cents % 100)
}
