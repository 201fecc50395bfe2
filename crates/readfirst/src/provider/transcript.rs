//! A recorded conversation, in terms that no provider owns.

use std::collections::VecDeque;

use serde_json::Value;

use super::error::FormatError;
use super::piece::{Piece, Reader, present};
use super::{anthropic, chat, gemini, responses};
use crate::data::Map;
use crate::data::message::ToolCall;

/// One step of a recorded conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// The user's words.
    User(String),
    /// The calls that the model made before it saw the result of any of them. Never empty.
    Turn(Vec<RecordedCall>),
    /// A result that answers no call of the latest turn, as when a recording starts midway.
    Unpaired(RecordedResult),
}

/// A call in a recorded conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedCall {
    /// What the model asked for.
    pub call: ToolCall,
    /// What it was shown before its next turn, if anything.
    pub result: Option<RecordedResult>,
}

/// A tool's result in a recorded conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedResult {
    /// Its text, without any images or files.
    pub text: String,
    /// Whether it is flagged as a failure. OpenAI's formats have no flag, so only the text can tell.
    pub is_error: bool,
}

/// Reads a conversation in any [`Format`](super::Format): a list of messages, or an object that has
/// one under `messages`, `input` or `contents`.
///
/// ```
/// use readfirst::provider::{Event, transcript};
///
/// let events = transcript(&serde_json::json!([
///     {"role": "user", "content": "Where is order 42?"},
///     {"type": "function_call", "call_id": "a", "name": "get_order", "arguments": "{\"id\":42}"},
///     {"type": "function_call_output", "call_id": "a", "output": "shipped"},
/// ]))?;
/// let [Event::User(_), Event::Turn(calls)] = &events[..] else { panic!("{events:?}") };
/// assert_eq!(calls[0].result.as_ref().map(|result| &*result.text), Some("shipped"));
/// # Ok::<(), readfirst::provider::FormatError>(())
/// ```
///
/// # Errors
///
/// [`FormatError::Malformed`], naming the first message that belongs to none of the formats.
pub fn transcript(conversation: &Value) -> Result<Vec<Event>, FormatError> {
    let malformed = |problem| FormatError::malformed("the transcript", problem);
    let field = ["messages", "input", "contents"].iter().find_map(|key| present(&conversation[key]));
    let messages = match (field, conversation) {
        (Some(Value::String(prompt)), _) => return Ok(vec![Event::User(prompt.clone())]),
        (Some(Value::Array(messages)), _) | (None, Value::Array(messages)) => messages,
        _ => return Err(malformed("is not a list, and has none under `messages`, `input` or `contents`")),
    };
    let mut pairing = Pairing::default();
    for (index, message) in messages.iter().enumerate() {
        let pieces = refuse_foreign_calls(message)
            .and_then(|()| reader(message)(message))
            .map_err(|problem| FormatError::malformed(format!("message {}", index + 1), problem))?;
        pieces.into_iter().for_each(|piece| pairing.add(piece));
    }
    if pairing.events.is_empty() && !messages.is_empty() {
        return Err(malformed("has no user message, call or result in a known format"));
    }
    Ok(pairing.events)
}

/// Some frameworks' messages look like a provider's but for their calls, which would go unnoticed.
fn refuse_foreign_calls(message: &Value) -> Result<(), &'static str> {
    let mut blocks = ["content", "parts"].into_iter().filter_map(|key| message[key].as_array()).flatten();
    let foreign = |block: &Value| {
        let kind = block["type"].as_str().or(block["part_kind"].as_str()).unwrap_or_default();
        block.get("toolUse").is_some()
            || kind.starts_with("tool-")
            || ["tool", "dynamic-tool", "toolcall", "toolCall", "tool_call", "function_call"].contains(&kind)
    };
    let listed = |key: &str| present(&message[key][0]).is_some();
    if blocks.any(foreign) || listed("toolCalls") || listed("toolInvocations") {
        Err("has a tool call in none of the known formats")
    } else {
        Ok(())
    }
}

// Chosen for each message: plain text looks the same in three of the formats.
fn reader(message: &Value) -> Reader {
    if message.get("parts").is_some() {
        gemini::read
    } else if anthropic::claims(message) {
        anthropic::read
    } else if responses::claims(message) {
        responses::read
    } else {
        chat::read
    }
}

/// Gathers calls into turns. Ids repeat across turns and go missing, so a result goes to the first
/// unanswered call that it fits in the latest turn.
#[derive(Default)]
struct Pairing {
    events: Vec<Event>,
    /// Where the latest turn is in `events`.
    turn: usize,
    /// Whether the model has been shown nothing since its last call.
    open: bool,
    waiting: Map<Key, VecDeque<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Id(String),
    Name(String),
}

impl Pairing {
    fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Model(_) => {}
            Piece::Call(call) | Piece::OtherCall(call) => self.call(call),
            Piece::User(text) => {
                self.open = false;
                self.events.push(Event::User(text));
            }
            Piece::Result { id, name, result } => {
                self.open = false;
                let id = id.unwrap_or_default();
                let by_id = (name.is_none() || !id.is_empty()).then_some(Key::Id(id));
                match by_id.into_iter().chain(name.map(Key::Name)).find_map(|key| self.unanswered(&key)) {
                    Some(index) => self.calls()[index].result = Some(result),
                    None => self.events.push(Event::Unpaired(result)),
                }
            }
        }
    }

    fn call(&mut self, call: ToolCall) {
        if !self.open {
            (self.turn, self.open, self.waiting) = (self.events.len(), true, Map::default());
            self.events.push(Event::Turn(Vec::new()));
        }
        if let Some(Event::Turn(calls)) = self.events.get_mut(self.turn) {
            for key in [Key::Id(call.id().unwrap_or_default().into()), Key::Name(call.name().into())] {
                self.waiting.entry(key).or_default().push_back(calls.len());
            }
            calls.push(RecordedCall { call, result: None });
        }
    }

    fn unanswered(&mut self, key: &Key) -> Option<usize> {
        loop {
            let index = self.waiting.get_mut(key)?.pop_front()?;
            if self.calls()[index].result.is_none() {
                return Some(index);
            }
        }
    }

    fn calls(&mut self) -> &mut [RecordedCall] {
        match self.events.get_mut(self.turn) {
            Some(Event::Turn(calls)) => calls,
            _ => &mut [],
        }
    }
}
