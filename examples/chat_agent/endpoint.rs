//! The HTTP side. Nothing here is particular to readfirst.

use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};

pub struct Endpoint {
    client: ureq::Agent,
    url: String,
    model: String,
    key: Option<String>,
}

impl Endpoint {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let base = variable("OPENAI_BASE_URL")
            .context("set OPENAI_BASE_URL to the API's address, up to and including /v1")?;
        let model = variable("OPENAI_MODEL")
            .context("set OPENAI_MODEL to the name of a model that can call tools")?;
        // This fails only if a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(300)));
        let url = format!("{}/chat/completions", base.trim_end_matches('/'));
        Ok(Self { client: config.build().into(), url, model, key: variable("OPENAI_API_KEY") })
    }

    /// Blocks, which suits a program with one conversation. A server would use an async client.
    pub fn complete(&self, messages: &[Value], tools: &Value) -> anyhow::Result<Value> {
        let mut request = self.client.post(&self.url);
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let body = json!({"model": self.model, "messages": messages, "tools": tools});
        let mut response = request.send_json(body).context("no response from OPENAI_BASE_URL")?;
        let (status, text) = (response.status(), response.body_mut().read_to_string()?);
        anyhow::ensure!(status.is_success(), "the endpoint answered {status}: {:?}", text.trim());
        serde_json::from_str(&text).context("the endpoint's response is not JSON")
    }
}
