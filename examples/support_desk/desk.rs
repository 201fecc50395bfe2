//! Plays one recorded run. The model's calls go through the gate, and the recording answers them.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use readfirst::provider::{Event, RecordedCall, RecordedResult, transcript};
use readfirst::{Gate, GateError, Memory, Scope, Trace, tool, tools};
use serde_json::Value;

use crate::{airline, retail};

/// What a backend returned: a record or some words, or an error.
pub type Answer = Result<Value, String>;

/// Holds the recorded answer to the call that is being dispatched.
#[derive(Default)]
pub struct Recording(Mutex<Option<Answer>>);

impl Recording {
    pub fn answer(&self) -> Answer {
        self.replace(None).unwrap_or_else(|| Err("the recording has no result for this call".into()))
    }

    fn replace(&self, answer: Option<Answer>) -> Option<Answer> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), answer)
    }
}

pub struct Run {
    pub id: Value,
    /// The benchmark's own verdict.
    pub success: bool,
    pub calls: Vec<Verdict>,
}

/// What the gate made of a call, beside what became of it in the recording.
pub struct Verdict {
    pub tool: String,
    pub writes: bool,
    pub refusal: Option<GateError>,
    /// Whether the backend accepted it, if the recording says.
    pub accepted: Option<bool>,
}

pub struct Desk(Gate);

impl Desk {
    pub fn open(domain: &str, checks: bool) -> Result<Self> {
        let tools = match domain {
            "retail" => retail::tools(checks),
            "airline" => airline::tools(checks),
            _ => bail!("its folder is {domain:?}, and must be named for a domain: retail or airline"),
        };
        let now = humantime::parse_rfc3339_weak(airline::NOW)?;
        let gate = Gate::builder(Memory::new())
            .tools(tools)
            .tools(tools![calculate, think, transfer_to_human_agents])
            .trace_state::<Recording>()
            .clock(move || now)
            .sandbox();
        Ok(Self(gate.build()?))
    }

    pub async fn play(&self, line: &[u8]) -> Result<Run> {
        let run: Value = serde_json::from_slice(line)?;
        let recording = Arc::new(Recording::default());
        let trace = self.0.trace(Scope::new("customer").grant("support")).with_state(recording.clone());
        let mut calls = Vec::new();
        for event in transcript(&run)? {
            match event {
                Event::User(words) => trace.user_said(&words),
                Event::Turn(message) => calls.extend(self.play_message(&trace, &recording, message).await?),
                Event::Unpaired(_) => {}
            }
        }
        Ok(Run { id: run["id"].clone(), success: run["success"] == true, calls })
    }

    async fn play_message(
        &self,
        trace: &Trace,
        recording: &Recording,
        message: Vec<RecordedCall>,
    ) -> Result<Vec<Verdict>> {
        let (turn, mut verdicts) = (trace.turn(), Vec::new());
        for RecordedCall { call, result, .. } in message {
            let (tool, answer) = (call.name().to_owned(), result.map(decode));
            let accepted = answer.as_ref().map(Result::is_ok);
            recording.replace(answer.clone());
            let refusal = match turn.dispatch(call).await.refusal() {
                // The backend had a tool that is not declared here, so there is nothing to judge.
                Some(GateError::UnknownTool { .. }) if accepted == Some(true) => None,
                refusal => refusal.cloned(),
            };
            if let (Some(refusal), Some(Ok(result))) = (&refusal, answer) {
                follow_recording(trace, &tool, refusal, &result).await?;
            }
            let writes = self.0.tools().any(|spec| spec.name == tool && spec.kind.writes());
            verdicts.push(Verdict { tool, writes, refusal, accepted });
        }
        Ok(verdicts)
    }
}

fn decode(result: RecordedResult) -> Answer {
    let RecordedResult { text, is_error, .. } = result;
    if is_error || text.starts_with("Error") || text.starts_with("404 Not Found") {
        return Err(text);
    }
    Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
}

/// A write that the gate refuses still ran in the recording, and the model went on from its result.
/// That result is a read of a new booking, and otherwise only brings an earlier read up to date.
async fn follow_recording(trace: &Trace, tool: &str, refusal: &GateError, result: &Value) -> Result<()> {
    let had_read = matches!(refusal, GateError::CheckFailed { .. } | GateError::NotCited { .. });
    if had_read || tool == "book_reservation" {
        let record = crate::memory::record_in(result);
        trace
            .observe_with(|seen| record.into_iter().for_each(|name| _ = seen.record(name).value(result)))
            .await?;
    }
    Ok(())
}

/// Work out an arithmetic expression.
#[tool(kind = "read")]
async fn calculate(#[state] desk: &Recording, expression: &str) -> Answer {
    desk.answer()
}

/// Note a thought. Nothing is looked up or changed.
#[tool(kind = "read")]
async fn think(#[state] desk: &Recording, thought: &str) -> Answer {
    desk.answer()
}

/// Hand the conversation to a person.
#[tool(kind = "read")]
async fn transfer_to_human_agents(#[state] desk: &Recording, summary: &str) -> Answer {
    desk.answer()
}
