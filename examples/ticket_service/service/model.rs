//! Where the planner's answers come from.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use readfirst::ToolSpec;
use readfirst::provider::{Answer, Format};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::tls::TlsConfig;

/// The form that a conversation is kept in.
pub const FORMAT: Format = Format::OpenAiChat;

pub trait Model: Send + Sync {
    /// The model's next message. It may block.
    fn answer(&self, messages: &[Value], tools: &[ToolSpec]) -> Result<Answer>;
}

/// Any server that speaks OpenAI's Chat Completions.
pub struct OpenAi {
    agent: Agent,
    url: String,
    model: String,
    key: Option<String>,
}

impl OpenAi {
    pub fn new(base_url: &str, model: &str, key: Option<String>) -> Self {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum algorithms, but it builds with only a C compiler"
        )]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(ring).build())
            .timeout_global(Some(Duration::from_secs(300)));
        let url = format!("{}/chat/completions", base_url.trim_end_matches('/'));
        Self { agent: config.build().into(), url, model: model.into(), key }
    }
}

impl Model for OpenAi {
    fn answer(&self, messages: &[Value], tools: &[ToolSpec]) -> Result<Answer> {
        let mut request = self.agent.post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let body = json!({"model": self.model, "messages": messages, "tools": FORMAT.tools(tools)?});
        let response = request.send(body.to_string()).context("the model's endpoint failed")?;
        Ok(FORMAT.answer(&serde_json::from_slice(&response.into_body().read_to_vec()?)?)?)
    }
}

/// Plays a model that looks into ticket 1, whatever it is asked, and then keeps proposing one plan.
pub struct Scripted(Value);

impl Scripted {
    pub fn proposing(plan: Value) -> Self {
        Self(plan)
    }

    /// A plan that fixes ticket 1.
    pub fn fix() -> Value {
        json!({"subject": "Fix the greeting (ticket 1)", "steps": [
            {"tool": "read_ticket", "arguments": {"id": 1}, "rationale": "Stop here if the ticket is gone."},
            {"tool": "create_branch", "rationale": "The ticket's typo is in this one place.", "arguments": {
                "name": "fix/ticket-1", "message": "Spell Hello", "path": "src/greeting.rs", "old": "Helo", "new": "Hello",
            }},
        ]})
    }
}

impl Model for Scripted {
    fn answer(&self, messages: &[Value], _: &[ToolSpec]) -> Result<Answer> {
        let turn = messages.iter().filter(|message| message["role"] == "assistant").count();
        let message = match turn {
            0 => calling("read_ticket", &json!({"id": 1})),
            1 => calling("search_code", &json!({"text": "Helo"})),
            2 => calling("read_file", &json!({"path": "src/greeting.rs"})),
            _ => json!({"role": "assistant", "content": self.0.to_string()}),
        };
        Ok(FORMAT.answer(&json!({"choices": [{"message": message}]}))?)
    }
}

/// A model's message that makes one call.
pub fn calling(tool: &str, arguments: &Value) -> Value {
    let function = json!({"name": tool, "arguments": arguments.to_string()});
    json!({"role": "assistant", "tool_calls": [{"id": tool, "type": "function", "function": function}]})
}
