//! The two standard transports, with safe settings.

#[cfg(feature = "stdio")]
impl crate::Connection {
    /// Serves this process's standard input and output until the client closes them. Follow it with
    /// [`Gate::shutdown`](readfirst::Gate::shutdown), which waits for the writes that have begun.
    ///
    /// # Errors
    /// If the client's first message is not MCP.
    pub async fn stdio(self) -> std::io::Result<()> {
        use rmcp::service::ServerInitializeError;

        match rmcp::serve_server(self, rmcp::transport::stdio()).await {
            Ok(running) => Ok(running.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(std::io::Error::other(error)),
        }
    }
}

#[cfg(feature = "http")]
mod streamable {
    use std::sync::Arc;

    use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
    use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

    use crate::{Connection, Server};

    impl Server {
        /// A tower service for streamable HTTP, which answers only to loopback host names and
        /// origins. It authenticates nobody.
        #[must_use]
        pub fn http(&self) -> StreamableHttpService<Connection, LocalSessionManager> {
            let origins = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"];
            self.http_with(StreamableHttpServerConfig::default().with_allowed_origins(origins))
        }

        /// [`http`](Self::http), with your own host names, origins and limits. If `config` lists no
        /// origins, every request that has one is refused.
        #[must_use]
        pub fn http_with(
            &self,
            config: StreamableHttpServerConfig,
        ) -> StreamableHttpService<Connection, LocalSessionManager> {
            let (server, mut sessions) = (self.clone(), LocalSessionManager::default());
            sessions.session_config.keep_alive = Some(self.limits.idle);
            let connect = move || Ok(server.connection());
            StreamableHttpService::new(connect, Arc::new(sessions), config.enforce_origin_validation())
        }
    }
}
