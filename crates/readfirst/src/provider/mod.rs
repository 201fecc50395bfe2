//! The wire formats of model providers: tool definitions out, calls in, results out.
//!
//! This module only translates JSON. Send it with any HTTP client or SDK.
//!
//! ```
//! use readfirst::provider::Format;
//! use serde_json::json;
//!
//! let response = json!({"role": "assistant", "stop_reason": "tool_use", "content": [
//!     {"type": "tool_use", "id": "toolu_1", "name": "get_order", "input": {"id": "42"}},
//! ]});
//! let answer = Format::Anthropic.answer(&response)?;
//! assert_eq!(answer.calls[0].to_string(), r#"get_order({"id":"42"})"#);
//! # Ok::<(), readfirst::provider::FormatError>(())
//! ```

mod anthropic;
mod chat;
mod error;
mod gemini;
mod piece;
mod responses;
mod schema;
mod transcript;

use serde_json::Value;

pub use self::error::FormatError;
#[cfg(feature = "manifest")]
pub(crate) use self::piece::is_raised;
use self::piece::{Output, Piece};
pub use self::transcript::{Event, RecordedCall, RecordedResult, transcript};
use crate::data::declaration::ToolSpec;
use crate::data::message::{Reply, ToolCall};

/// A provider's API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// OpenAI Chat Completions, and the many servers that speak it.
    OpenAiChat,
    /// Chat Completions in strict mode, where the provider holds the model to the schema.
    OpenAiChatStrict,
    /// OpenAI Responses.
    OpenAiResponses,
    /// Responses in strict mode.
    OpenAiResponsesStrict,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

/// What a model said in one response.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Answer {
    /// Its words for the user, without its reasoning.
    pub text: String,
    /// Its function calls, which make one turn. A call that the output limit cut short has
    /// unfinished JSON for arguments, so the gate refuses it.
    pub calls: Vec<ToolCall>,
    /// What to append to the conversation, with reasoning and signatures as the provider sent them.
    pub messages: Vec<Value>,
}

impl Format {
    /// The value of a request's `tools` field.
    ///
    /// # Errors
    ///
    /// [`FormatError::Unsupported`], if this API cannot take one of the parameters.
    pub fn tools(self, tools: &[ToolSpec]) -> Result<Value, FormatError> {
        let define = |tool| match self {
            Self::OpenAiChat => chat::tool(tool, false),
            Self::OpenAiChatStrict => chat::tool(tool, true),
            Self::OpenAiResponses => responses::tool(tool, false),
            Self::OpenAiResponsesStrict => responses::tool(tool, true),
            Self::Anthropic => anthropic::tool(tool),
            Self::Gemini => Ok(gemini::tool(tool)),
        };
        let definitions = tools.iter().map(define).collect::<Result<Vec<_>, _>>()?;
        Ok(if self == Self::Gemini { gemini::toolbox(definitions) } else { definitions.into() })
    }

    /// Reads the body of a whole response. Of several choices or candidates, it reads the first.
    ///
    /// # Errors
    ///
    /// [`FormatError::Provider`] if the body reports a failure, and [`FormatError::Malformed`] if it
    /// is not a response of this API.
    pub fn answer(self, response: &Value) -> Result<Answer, FormatError> {
        if let Some(error) = piece::present(&response["error"]) {
            return Err(FormatError::provider(error.get("message").unwrap_or(error)));
        }
        let (Output { messages, cut_short }, read): (_, piece::Reader) = match self {
            Self::OpenAiChat | Self::OpenAiChatStrict => (chat::output(response)?, chat::read),
            Self::OpenAiResponses | Self::OpenAiResponsesStrict => {
                (responses::output(response)?, responses::read)
            }
            Self::Anthropic => (anthropic::output(response)?, anthropic::read),
            Self::Gemini => (gemini::output(response)?, gemini::read),
        };
        let mut answer = Answer::default();
        for message in &messages {
            for piece in read(message).map_err(|problem| FormatError::malformed("the response", problem))? {
                match piece {
                    Piece::Model(text) => answer.text += &text,
                    Piece::Call(call) => answer.calls.push(call),
                    Piece::User(_) | Piece::OtherCall(_) | Piece::Result { .. } => {}
                }
            }
        }
        // What arrived may well parse, and would run with its last arguments missing.
        if cut_short && let Some(call) = answer.calls.last_mut() {
            call.arguments = "{".into();
        }
        Ok(Answer { messages, ..answer })
    }

    /// The messages that hand the replies of one turn to the model.
    #[must_use]
    pub fn results(self, replies: &[Reply]) -> Vec<Value> {
        match self {
            _ if replies.is_empty() => Vec::new(),
            Self::OpenAiChat | Self::OpenAiChatStrict => replies.iter().map(chat::result).collect(),
            Self::OpenAiResponses | Self::OpenAiResponsesStrict => {
                replies.iter().map(responses::result).collect()
            }
            Self::Anthropic => vec![anthropic::results(replies)],
            Self::Gemini => vec![gemini::results(replies)],
        }
    }
}
