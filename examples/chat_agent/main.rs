//! A terminal chat with a shop's support agent, on any OpenAI-compatible endpoint.
//!
//! ```sh
//! OPENAI_BASE_URL=http://localhost:8080/v1 OPENAI_MODEL=my-model cargo run --example chat_agent
//! ```
//!
//! `OPENAI_API_KEY` is sent if it is set. Try "Cancel order 42", and then order 43.

mod endpoint;
mod shop;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Write};

use readfirst::provider::Format;
use readfirst::{Scope, Trace};
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::shop::Shop;

const FORMAT: Format = Format::OpenAiChat;
const MAX_TURNS: usize = 20;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let endpoint = Endpoint::new(|name| std::env::var(name).ok())?;
    let gate = Shop::stocked().gate().build()?;
    eprintln!("Ask about orders 42 and 43. End the input to leave.");
    chat(&endpoint, &gate.trace(customer()), io::stdin().lock(), &mut io::stdout()).await
}

fn customer() -> Scope {
    Scope::new("alice").grant("cancel_order")
}

/// Answers each line of `input`, as one conversation.
async fn chat(
    endpoint: &Endpoint,
    trace: &Trace,
    input: impl BufRead,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut messages = vec![json!({"role": "system", "content": "You help a customer with their orders."})];
    for line in input.lines() {
        let line = line?;
        let question = line.trim_start_matches('\u{feff}').trim();
        if !question.is_empty() {
            trace.user_said(question);
            messages.push(json!({"role": "user", "content": question}));
            respond(endpoint, trace, &mut messages, out).await?;
        }
    }
    Ok(())
}

/// The agent loop.
async fn respond(
    endpoint: &Endpoint,
    trace: &Trace,
    messages: &mut Vec<Value>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let tools = FORMAT.tools(&trace.tools())?;
    for _ in 0..MAX_TURNS {
        let answer = FORMAT.answer(&endpoint.complete(messages, &tools)?)?;
        messages.extend(answer.messages);
        if answer.calls.is_empty() {
            return show(out, &answer.text);
        }
        let replies = trace.dispatch(answer.calls.clone()).await;
        for (call, reply) in answer.calls.iter().zip(&replies) {
            show(out, &format!("  {call} -> {}", reply.text()))?;
        }
        messages.extend(FORMAT.results(&replies));
    }
    anyhow::bail!("the model was still calling tools after {MAX_TURNS} turns")
}

/// Prints a model's text without letting it drive the terminal.
fn show(out: &mut impl Write, text: &str) -> anyhow::Result<()> {
    Ok(writeln!(out, "{}", text.replace(|c: char| c.is_control() && c != '\n', " "))?)
}
