//! Who may do what.

use readfirst::{Roles, Scope, UnknownRole};

/// An intern, a support agent, a sales rep and a manager.
pub fn scopes() -> Result<[Scope; 4], UnknownRole> {
    let roles = Roles::new()
        .role("intern", ["view_orders"])
        .role("support", ["view_orders", "open_tickets"])
        .role("rep", ["view_orders", "open_tickets", "draft_quotes"])
        .role("manager", ["view_orders", "open_tickets", "draft_quotes", "send_quotes"]);
    let member = |role| Scope::new(role).role(&roles, role);
    let one_account = ["account:4471", "document:4471/*", "quote:4471/*"];
    Ok([
        member("intern")?.only_reads(one_account).only_classifications(["public"]),
        member("support")?.only_classifications(["public", "internal"]),
        member("rep")?
            .only_reads(one_account)
            .only_classifications(["public", "internal"])
            .limit("credit", 500_000),
        member("manager")?.limit("credit", 5_000_000),
    ])
}
