//! Answers one client's requests.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use readfirst::{Gate, GateError, Id, Scope, ToolSpec, Trace};
use rmcp::handler::server::common::reject_cursor;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
    Implementation, ListToolsResult, PaginatedRequestParams, RequestId, ServerConfig,
};
use rmcp::service::NotificationContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::server::{CONVERSATION_HEADER, CONVERSATION_META, Place, Request, Server};
use crate::{confirm, wire};

/// How many answers can still be taken back.
const RECENT: usize = 256;

/// The rmcp handler for one client, on any transport.
#[derive(Debug)]
pub struct Connection {
    source: Source,
    name: Implementation,
    /// A cancellation can cross its answer on the way, and the client then discards the answer.
    answered: Mutex<VecDeque<(RequestId, Trace, Id)>>,
}

#[derive(Debug)]
enum Source {
    One(Trace),
    Many(Box<Server>),
}

impl Server {
    /// The handler for one more client.
    #[must_use]
    pub fn connection(&self) -> Connection {
        Connection::new(Source::Many(Box::new(self.clone())), self.name.clone())
    }
}

impl Connection {
    /// Takes every request as part of one conversation. If the client uses the connection for
    /// several, what one of them reads counts for all.
    #[must_use]
    pub fn for_trace(trace: Trace) -> Self {
        Self::new(Source::One(trace), wire::own_name())
    }

    /// Sets the name and version that the client is told.
    #[must_use]
    pub fn named(self, name: &str, version: &str) -> Self {
        Self { name: Implementation::new(name, version), ..self }
    }

    fn new(source: Source, name: Implementation) -> Self {
        Self { source, name, answered: Mutex::default() }
    }

    fn note_answer(&self, request: &Request, trace: &Trace, call: Id) {
        let mut answered = self.answered();
        answered.truncate(RECENT - 1);
        answered.push_front((request.id.clone(), trace.clone(), call));
        drop(answered);
        if request.ct.is_cancelled() {
            self.take_back(&request.id);
        }
    }

    fn take_back(&self, request: &RequestId) {
        let mut answered = self.answered();
        let place = answered.iter().position(|(id, ..)| id == request);
        if let Some((_, trace, call)) = place.and_then(|place| answered.remove(place)) {
            trace.forget_calls([call]);
        }
    }

    fn answered(&self) -> MutexGuard<'_, VecDeque<(RequestId, Trace, Id)>> {
        self.answered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn call(
        &self,
        params: &CallToolRequestParams,
        request: &Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let place;
        let (trace, unplaced) = match &self.source {
            Source::One(trace) => (trace, None),
            Source::Many(server) => {
                place = server.place(request)?;
                match &place {
                    Place::Conversation(trace) => (trace, None),
                    Place::Nowhere(trace, scope) => (trace, Some(&**scope)),
                }
            }
        };
        let answer = confirm::Answer::carried_by(params);
        if let Some(refusal) = answer.filter(|answer| !answer.approves) {
            return Ok(Box::pin(confirm::decline(trace, refusal.plan)).await.into());
        }
        // Each request is a turn of its own, so a read counts for the calls that begin after it ends.
        let replies = request.ct.run_until_cancelled(pin!(trace.dispatch([wire::call(params)]))).await;
        let reply = replies.and_then(|mut replies| replies.pop()).ok_or_else(cancelled)?;
        self.note_answer(request, trace, reply.call_id());
        if let Some(GateError::ApprovalRequired { plan, .. }) = reply.refusal()
            && let Some(response) = Box::pin(confirm::seek(trace, *plan, answer, request)).await
        {
            return Ok(response);
        }
        // The gate has refused and recorded it, but knows only that the trace was read-only.
        if unplaced.is_some_and(|scope| may_write_with(trace.gate(), scope, &params.name)) {
            return Ok(no_conversation(&params.name).into());
        }
        wire::result(reply).map(Into::into)
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        wire::config(self.name.clone())
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        let tools = match &self.source {
            Source::One(trace) => trace.tools(),
            Source::Many(server) => server.blank(&request)?.tools(),
        };
        let tools = tools.into_iter().map(wire::tool).collect();
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    // Boxed, because rmcp and tokio copy a handler's future many times on its way into a task.
    fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: Request,
    ) -> impl Future<Output = Result<CallToolResponse, ErrorData>> + Send {
        Box::pin(async move { self.call(&params, &request).await })
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        if let Some(request) = &notice.request_id {
            self.take_back(request);
        }
    }
}

fn may_write_with(gate: &Gate, scope: &Scope, name: &str) -> bool {
    let is_it = |tool: &ToolSpec| tool.name == name && tool.kind.writes();
    gate.tools().any(is_it) && gate.trace(scope.clone()).tools().iter().any(is_it)
}

fn cancelled() -> ErrorData {
    ErrorData::internal_error("the request was cancelled", None)
}

fn no_conversation(tool: &str) -> CallToolResult {
    wire::error(format!(
        "Refused: {tool} changes things, and this client does not say which conversation a call belongs to, \
         so no read can count. Do not call it again. Tell the user that the client must send \
         `{CONVERSATION_META}` in `_meta`, or a `{CONVERSATION_HEADER}` header."
    ))
}
