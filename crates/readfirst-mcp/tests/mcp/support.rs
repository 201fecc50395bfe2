use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use readfirst::{Files, Gate, Memory, Scope, gated, tools};
use readfirst_mcp::{CONVERSATION_HEADER, CONVERSATION_META, Connection, Request, Server};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, ElicitRequestParams, ElicitResult, ProtocolVersion,
};
use rmcp::service::{RequestContext, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, ErrorData, RoleClient, ServiceExt};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Semaphore;

use crate::tools::EDIT;

pub const NEWEST: ProtocolVersion = ProtocolVersion::V_2026_07_28;
pub const OLDER: ProtocolVersion = ProtocolVersion::V_2025_11_25;

/// Delete a file.
#[gated(kind = "destructive", resource = "file:{path}", requires = EDIT, confirm = true)]
async fn delete_file(#[state] files: &Files, path: &str, #[redact] password: Option<&str>) -> io::Result<()> {
    let _ = password;
    files.remove(path).await
}

/// Publish a file, once an editor agrees.
#[gated(
    kind = "write", resource = "file:{path}", requires = EDIT, approver = "editor",
    external = true, idempotent = true, on_error = |error| { let _ = error; None },
)]
async fn publish(#[state] files: &Files, path: &str) -> io::Result<()> {
    files.write(path, "published").await
}

/// Lets a test hold a body where it is.
pub struct Latch {
    pub entered: Semaphore,
    pub released: Semaphore,
    pub left: Semaphore,
}

impl Latch {
    async fn pass(&self) {
        struct Leaving<'a>(&'a Latch);

        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.left.add_permits(1);
            }
        }

        let _leaving = Leaving(self);
        self.entered.add_permits(1);
        self.released.acquire().await.unwrap().forget();
    }
}

/// Read a file, slowly.
#[gated(kind = "read", resource = "file:{path}")]
async fn slow_read(#[state] files: &Files, #[state] latch: &Latch, path: &str) -> io::Result<String> {
    latch.pass().await;
    files.read_to_string(path).await
}

/// Create a file, slowly.
#[gated(kind = "write", resource = "file:{path}", needs = "full_or_absent", requires = EDIT)]
async fn slow_write(#[state] files: &Files, #[state] latch: &Latch, path: &str) -> io::Result<()> {
    latch.pass().await;
    files.write(path, "late").await
}

/// A gate on a folder that holds the file `a`.
pub struct Site {
    pub folder: TempDir,
    pub gate: Gate,
    pub latch: Arc<Latch>,
}

impl Site {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [entered, released, left] = [0; 3].map(Semaphore::new);
        let latch = Arc::new(Latch { entered, released, left });
        let gate = Gate::builder(Memory::new()).sandbox().files(Files::open(&folder).unwrap());
        let gate = gate.tools(crate::tools::all()).tools(tools![delete_file, publish, slow_read, slow_write]);
        let site = Self { gate: gate.state(latch.clone()).build().unwrap(), folder, latch };
        site.save("a", "one");
        site
    }

    pub fn save(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub fn text(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join(name)).ok()
    }

    pub fn connection(&self) -> Connection {
        Connection::for_trace(self.gate.trace(editor("alice")))
    }

    /// Serves whoever the `x-user` header names, or else alice.
    pub fn server(&self) -> Server {
        Server::new(&self.gate, |request: &Request| {
            let parts = request.extensions.get::<axum::http::request::Parts>();
            match parts.and_then(|parts| parts.headers.get("x-user")?.to_str().ok()).unwrap_or("alice") {
                "stranger" => Err(ErrorData::invalid_request("sign in first", None)),
                "guest" => Ok(Scope::new("guest")),
                "alice-elsewhere" => Ok(editor("alice").tenant("elsewhere")),
                "alice-demoted" => Ok(Scope::new("alice")),
                user => Ok(editor(user)),
            }
        })
    }

    /// A client with a conversation of its own, over a pipe or HTTP.
    pub async fn client(&self, over_http: bool, revision: ProtocolVersion, person: Person) -> Client {
        if over_http {
            let url = listen(&self.server()).await;
            return Client::http(&url, revision, person, &[(CONVERSATION_HEADER, "only")]).await;
        }
        Client::piped(self.connection(), revision, person).await
    }
}

pub fn editor(name: &str) -> Scope {
    Scope::new(name).grant(EDIT)
}

/// Both transports, on the newest revision and the one before it.
pub fn ways() -> [(bool, ProtocolVersion); 4] {
    [(false, NEWEST), (false, OLDER), (true, NEWEST), (true, OLDER)]
}

pub async fn listen(server: &Server) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route_service("/mcp", server.http())).into_future(),
    );
    url
}

/// Whoever is at the client. By default it cannot be asked anything.
#[derive(Clone, Default)]
pub struct Person {
    answer: Option<Arc<dyn Fn() -> Value + Send + Sync>>,
    revision: ProtocolVersion,
    pub asked: Arc<Mutex<Vec<String>>>,
}

impl Person {
    pub fn answering(answer: impl Fn() -> Value + Send + Sync + 'static) -> Self {
        Self { answer: Some(Arc::new(answer)), ..Self::default() }
    }
}

pub fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

impl ClientHandler for Person {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default().with_protocol_version(self.revision.clone());
        config.capabilities.elicitation = self.answer.as_ref().map(|_| Default::default());
        config
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        self.asked.lock().unwrap().push(json!(question)["message"].as_str().unwrap().into());
        Ok(serde_json::from_value(self.answer.as_ref().unwrap()()).unwrap())
    }
}

pub struct Client(pub RunningService<RoleClient, Person>);

impl Client {
    pub async fn piped(connection: Connection, revision: ProtocolVersion, person: Person) -> Self {
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(async { connection.serve(far).await.unwrap().waiting().await });
        Self::start(near, revision, person).await
    }

    pub async fn http(
        url: &str,
        revision: ProtocolVersion,
        person: Person,
        headers: &[(&str, &str)],
    ) -> Self {
        let headers: HashMap<_, _> =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
        Self::start(StreamableHttpClientTransport::from_config(config), revision, person).await
    }

    async fn start<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        revision: ProtocolVersion,
        person: Person,
    ) -> Self {
        let lifecycle = match revision.has_initialize() {
            true => ClientLifecycleMode::Initialize,
            false => ClientLifecycleMode::Discover { preferred_versions: vec![revision.clone()] },
        };
        let person = Person { revision: revision.clone(), ..person };
        let client = person.serve_with_lifecycle(transport, lifecycle).await.unwrap();
        assert_eq!(client.peer_info().unwrap().protocol_version, revision);
        Self(client)
    }

    pub async fn call(&self, call: CallToolRequestParams) -> Answer {
        Answer(self.0.call_tool(call).await.unwrap())
    }
}

pub fn call(tool: &str, arguments: Value) -> CallToolRequestParams {
    serde_json::from_value(json!({"name": tool, "arguments": arguments})).unwrap()
}

pub fn read() -> CallToolRequestParams {
    call("read_file", json!({"path": "a"}))
}

pub fn write(content: &str) -> CallToolRequestParams {
    call("write_file", json!({"path": "a", "content": content}))
}

pub fn within(conversation: &str, mut call: CallToolRequestParams) -> CallToolRequestParams {
    call.meta.get_or_insert_default().insert(CONVERSATION_META.into(), conversation.into());
    call
}

pub struct Answer(pub CallToolResult);

impl Answer {
    pub fn text(&self) -> &str {
        &self.0.content[0].as_text().unwrap().text
    }

    #[track_caller]
    pub fn ran(&self) {
        assert_eq!(self.0.is_error, Some(false), "{}", self.text());
    }

    #[track_caller]
    pub fn refused(&self, words: &str) {
        assert!(self.0.is_error == Some(true) && self.text().contains(words), "{}", self.text());
    }
}
