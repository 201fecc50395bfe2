//! The coding agent's tools on a folder, for any MCP client.
//!
//! `mcp_server FOLDER` serves standard input and output, as one conversation.
//! `mcp_server FOLDER PORT` serves `http://127.0.0.1:PORT/mcp` to anyone on this machine.

#[path = "../../../examples/coding_agent/tools.rs"]
mod tools;

use anyhow::{Context, Result};
use readfirst::{Files, Gate, Memory, Scope, tool, tools};
use readfirst_mcp::{Connection, Server};

/// Delete a file. Read it first. The user is asked to confirm.
#[tool(kind = "destructive", resource = "file:{path}", requires = tools::EDIT, confirm = true)]
async fn delete_file(#[state] files: &Files, path: &str) -> Result<()> {
    Ok(files.remove(path).await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().context("usage: mcp_server FOLDER [PORT]")?;
    let port = arguments.next().map(|port| port.parse::<u16>()).transpose().context("PORT is not a port")?;

    // `readfirst_sqlite::Sqlite` would keep the audit after the process ends.
    let gate = Gate::builder(Memory::new()).files(Files::open(folder)?);
    let gate = gate.tools(tools::all()).tools(tools![delete_file]).build()?;
    let scope = Scope::new("local").grant(tools::EDIT);

    if let Some(port) = port {
        let server = Server::new(&gate, move |_| Ok(scope.clone()));
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
        println!("http://{}/mcp", listener.local_addr()?);
        axum::serve(listener, axum::Router::new().route_service("/mcp", server.http())).await?;
    } else {
        Connection::for_trace(gate.trace(scope)).stdio().await?;
    }
    Ok(gate.shutdown().await?)
}
