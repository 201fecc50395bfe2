//! Finds the trace for a request, among many people and conversations.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use readfirst::{Gate, Scope, Trace};
use rmcp::model::Implementation;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use crate::conversations::{Conversations, Limits};
use crate::wire;

/// The field of a request's `_meta` that names its conversation.
pub const CONVERSATION_META: &str = "readfirst/conversation";

/// The HTTP header that names a request's conversation.
pub const CONVERSATION_HEADER: &str = "readfirst-conversation";

const MAX_NAME_BYTES: usize = 256;

/// A request as rmcp describes it. Over HTTP its `extensions` hold the `http::request::Parts`.
pub type Request = RequestContext<RoleServer>;

type Hook<T> = Arc<dyn Fn(&Request) -> T + Send + Sync>;

/// A gate served to any number of people and conversations. Clones share their conversations.
///
/// A conversation is known by its tenant, its actor and a name that the request carries: in
/// [`CONVERSATION_META`], or else [`CONVERSATION_HEADER`], or else the `Mcp-Session-Id` of the
/// revisions that have one. A request with no name may read, and may not write.
#[derive(Clone)]
pub struct Server {
    gate: Gate,
    scope_of: Hook<Result<Scope, ErrorData>>,
    name_of: Hook<Option<String>>,
    prepare: Arc<dyn Fn(Trace) -> Trace + Send + Sync>,
    conversations: Arc<Mutex<Conversations>>,
    pub(crate) limits: Limits,
    pub(crate) name: Implementation,
}

/// Where a request belongs.
pub(crate) enum Place {
    Conversation(Trace),
    /// It names no conversation. The trace is read-only, and ends with the request.
    Nowhere(Trace, Box<Scope>),
}

impl Server {
    /// Serves `gate`. `scope_of` says who each request is for, from what the host has authenticated,
    /// and its error is the request's answer. A changed scope applies from that request on.
    pub fn new(
        gate: &Gate,
        scope_of: impl Fn(&Request) -> Result<Scope, ErrorData> + Send + Sync + 'static,
    ) -> Self {
        Self {
            gate: gate.clone(),
            scope_of: Arc::new(scope_of),
            name_of: Arc::new(conversation_name),
            prepare: Arc::new(|trace| trace),
            conversations: Arc::default(),
            limits: Limits { idle: Duration::from_secs(60 * 60), most: 10_000 },
            name: wire::own_name(),
        }
    }

    /// Replaces how a request's conversation is named. Requests of one actor that get one name
    /// share their reads, so they must come from one model context. A name has at most 256 bytes.
    #[must_use]
    pub fn conversation(
        mut self,
        name_of: impl Fn(&Request) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.name_of = Arc::new(name_of);
        self
    }

    /// Has every new trace pass through `prepare`, for [`Trace::with_state`]. It should be quick:
    /// other requests wait for it.
    #[must_use]
    pub fn prepare(mut self, prepare: impl Fn(Trace) -> Trace + Send + Sync + 'static) -> Self {
        self.prepare = Arc::new(prepare);
        self
    }

    /// How long a silent conversation is remembered. One hour by default.
    #[must_use]
    pub fn idle_timeout(mut self, idle: Duration) -> Self {
        self.limits.idle = idle;
        self
    }

    /// How many conversations are remembered. Past it, the longest silent is forgotten. 10,000 by
    /// default.
    #[must_use]
    pub fn max_conversations(mut self, most: usize) -> Self {
        self.limits.most = most;
        self
    }

    /// Sets the name and version that clients are told.
    #[must_use]
    pub fn named(mut self, name: &str, version: &str) -> Self {
        self.name = Implementation::new(name, version);
        self
    }

    /// A trace with the request's whole scope, and nothing read.
    pub(crate) fn blank(&self, request: &Request) -> Result<Trace, ErrorData> {
        Ok(self.gate.trace((self.scope_of)(request)?))
    }

    pub(crate) fn place(&self, request: &Request) -> Result<Place, ErrorData> {
        let scope = (self.scope_of)(request)?;
        let Some(name) = (self.name_of)(request).filter(|name| !name.is_empty()) else {
            return Ok(Place::Nowhere(self.begin(scope.clone().read_only(), None), Box::new(scope)));
        };
        if name.len() > MAX_NAME_BYTES {
            let problem = format!("a conversation's name has at most {MAX_NAME_BYTES} bytes");
            return Err(ErrorData::invalid_params(problem, None));
        }
        let mut conversations = self.conversations.lock().unwrap_or_else(PoisonError::into_inner);
        let trace =
            conversations.trace(scope, &name, self.limits, |scope, earlier| self.begin(scope, earlier));
        Ok(Place::Conversation(trace))
    }

    fn begin(&self, scope: Scope, earlier: Option<&Trace>) -> Trace {
        let resumed = earlier.and_then(|earlier| self.gate.resume(&earlier.snapshot(), scope.clone()).ok());
        (self.prepare)(resumed.unwrap_or_else(|| self.gate.trace(scope)))
    }
}

fn conversation_name(request: &Request) -> Option<String> {
    // A name that cannot be read is no name. Falling back would merge it with others of its session.
    if let Some(name) = request.meta.get(CONVERSATION_META) {
        return name.as_str().map(str::to_owned);
    }
    #[cfg(feature = "http")]
    if let Some(http::request::Parts { headers, .. }) = request.extensions.get() {
        let name = headers.get(CONVERSATION_HEADER).or_else(|| headers.get("mcp-session-id"))?;
        return name.to_str().ok().map(str::to_owned);
    }
    None
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("limits", &self.limits).finish_non_exhaustive()
    }
}
