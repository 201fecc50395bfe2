//! Three reads for the planner, and one write for its plan.

use anyhow::{Context, Result};
use readfirst::{Resource, Tool, tool, tools};

use super::repository::Repository;
use super::tickets::{Ticket, Tickets};

pub fn all() -> Vec<Tool> {
    tools![read_ticket, search_code, read_file, create_branch]
}

/// Fetch a ticket.
#[tool(kind = "read", resource = "ticket:{id}")]
fn read_ticket(#[state] tickets: &Tickets, id: u32) -> Result<Ticket> {
    tickets.get(id)?.with_context(|| format!("there is no ticket {id}"))
}

/// Find the lines of code that contain some text, each as `path:line:text`.
#[tool(kind = "read")]
async fn search_code(#[state] repository: &Repository, text: &str) -> Result<Vec<String>> {
    repository.search(text).await
}

/// Read a whole file.
#[tool(kind = "read", resource = "file:{path}")]
async fn read_file(#[state] repository: &Repository, path: &str) -> Result<String> {
    repository.file(path).await
}

/// Create a branch from main, with one commit that replaces some text in one file.
#[tool(
    kind = "write", requires = "create_branch", reversible = true,
    resource = "branch:{name}", needs = "full_or_absent", reads = "file:{path}",
    check = |path, old, call| match call.seen::<String>(Resource::new("file", path))?.matches(old).count() {
        1 => Ok(()),
        count => Err(format!("`old` must occur once in {path}, and it occurs {count} times").into()),
    },
    preview = |name, path, old, new| format!("{path} on the new branch {name}\n- {old}\n+ {new}"),
)]
async fn create_branch(
    #[state] repository: &Repository,
    /// Such as `fix/ticket-7`.
    name: &str,
    /// The commit message.
    message: &str,
    path: &str,
    /// The text to replace, which must occur once in the file.
    old: &str,
    new: &str,
) -> Result<String> {
    let text = repository.file(path).await?.replacen(old, new, 1);
    repository.commit(name, Some("main"), message, path, &text).await?;
    Ok(format!("created {name}"))
}
