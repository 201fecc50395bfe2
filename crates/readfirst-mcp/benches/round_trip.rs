//! A tool call from rmcp's client, through the gate and beside the same tool served without it.
//!
//! `cargo bench -p readfirst-mcp`

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use readfirst::{Gate, Memory, Scope, ToolCall, Trace, tool, tools};
use readfirst_mcp::{Connection, Request, Server};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::{ClientLifecycleMode, ClientServiceExt, ErrorData, RoleClient, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

const ROUNDS: usize = 2_001;
/// Few enough that most rounds fit in one of the scheduler's time slices.
const CALLS: u32 = 3;

#[derive(Clone, Default)]
struct Notes(Arc<Mutex<HashMap<String, String>>>);

impl Notes {
    fn get(&self, id: &str) -> String {
        self.0.lock().unwrap().get(id).cloned().unwrap_or_default()
    }

    fn set(&self, id: &str, text: &str) -> String {
        self.0.lock().unwrap().insert(id.into(), text.into());
        "Saved.".into()
    }
}

/// Fetch a note.
#[tool(kind = "read", resource = "note:{id}")]
async fn get(#[state] notes: &Notes, id: &str) -> Result<String> {
    Ok(notes.get(id))
}

/// Replace a note.
#[tool(kind = "write", resource = "note:{id}", requires = "edit")]
async fn set(#[state] notes: &Notes, id: &str, text: &str) -> Result<String> {
    Ok(notes.set(id, text))
}

/// The least that an rmcp server can do: no router, and no check.
impl ServerHandler for Notes {
    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        #[derive(Deserialize)]
        struct Arguments {
            id: String,
            text: Option<String>,
        }

        let Arguments { id, text } = serde_json::from_value(call.arguments.unwrap_or_default().into())
            .map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        let result = text.map_or_else(|| self.get(&id), |text| self.set(&id, &text));
        Ok(CallToolResult::success(vec![ContentBlock::text(result)]).into())
    }
}

/// That server on `Trace::dispatch`, which tells the gate's cost from the adapter's.
struct NoAdapter(Trace);

impl ServerHandler for NoAdapter {
    fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: Request,
    ) -> impl Future<Output = Result<CallToolResponse, ErrorData>> + Send {
        let call = ToolCall::from_value(&call.name, &call.arguments.unwrap_or_default().into());
        let replies = Box::pin(self.0.dispatch([call]));
        async move {
            let reply = replies.await.remove(0);
            let result = if reply.is_error() { CallToolResult::error } else { CallToolResult::success };
            Ok(result(vec![ContentBlock::text(reply.into_text())]).into())
        }
    }
}

type Client = RunningService<RoleClient, ()>;

async fn connect(server: impl ServerHandler, socket: bool) -> Result<Client> {
    let newest = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
    if socket {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (near, (far, _)) = (TcpStream::connect(listener.local_addr()?).await?, listener.accept().await?);
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        tokio::spawn(async { anyhow::Ok(server.serve(far).await?.waiting().await?) });
        return Ok(().serve_with_lifecycle(near, newest).await?);
    }
    let (near, far) = tokio::io::duplex(1 << 16);
    tokio::spawn(async { anyhow::Ok(server.serve(far).await?.waiting().await?) });
    Ok(().serve_with_lifecycle(near, newest).await?)
}

// One thread, so that no wake-up of another pads the baseline.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    for (transport, socket) in [("loopback socket", true), ("in memory", false)] {
        let gate =
            || Gate::builder(Memory::new()).sandbox().tools(tools![get, set]).state(Notes::default()).build();
        let scope = || Scope::new("alice").grant("edit");
        let many = Server::new(&gate()?, move |_| Ok(scope())).conversation(|_| Some("bench".into()));
        let clients = [
            connect(Notes::default(), socket).await?,
            connect(NoAdapter(gate()?.trace(scope())), socket).await?,
            connect(Connection::for_trace(gate()?.trace(scope())), socket).await?,
            connect(many.connection(), socket).await?,
        ];
        for (tool, arguments) in
            [("get", json!({"id": "7"})), ("set", json!({"id": "7", "text": "Ship on Friday."}))]
        {
            let call = CallToolRequestParams::new(tool)
                .with_arguments(arguments.as_object().context("an object")?.clone());
            let [bare, alone, one, many] = medians(&clients, &call).await?;
            println!(
                "{transport:<15}  {tool}  bare {bare:5.1} µs  no adapter {:.3}x  one trace {:.3}x  many conversations {:.3}x",
                alone / bare,
                one / bare,
                many / bare
            );
        }
    }
    Ok(())
}

/// Microseconds a call. The clients take turns, so that noise falls on all alike.
async fn medians(clients: &[Client; 4], call: &CallToolRequestParams) -> Result<[f64; 4]> {
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        for (client, times) in clients.iter().zip(&mut times) {
            let started = Instant::now();
            for _ in 0..CALLS {
                let result = client.call_tool(call.clone()).await?;
                ensure!(result.is_error != Some(true), "{result:?}");
            }
            times.push(started.elapsed() / CALLS);
        }
    }
    Ok(times.map(|mut times| {
        times.sort_unstable();
        times[ROUNDS / 2].as_secs_f64() * 1e6
    }))
}
