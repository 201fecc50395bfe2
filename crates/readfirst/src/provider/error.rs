use serde_json::Value;

use super::piece;
use crate::data::text::clip;

/// Why something could not be put into a provider's format, or read from it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The API cannot take one of a tool's parameters.
    #[error("tool `{tool}`, field `{field}`: {reason}")]
    Unsupported {
        /// The tool's name.
        tool: String,
        /// The path to the field, such as `order.lines[].tags`.
        field: String,
        /// What the API does not take, and what to use in its place.
        reason: &'static str,
    },
    /// The provider sent a failure in place of an answer.
    #[error("the provider gave no answer: {message:?}")]
    Provider {
        /// The provider's own words.
        message: String,
    },
    /// The JSON does not have the shape of the format.
    #[error("{place} {problem}")]
    Malformed {
        /// The response, or which message of a transcript.
        place: String,
        /// What is wrong with it.
        problem: &'static str,
    },
}

impl FormatError {
    pub(super) fn provider(message: &Value) -> Self {
        Self::Provider { message: clip(&piece::verbatim(message), 2_000).into() }
    }

    pub(super) fn malformed(place: impl Into<String>, problem: &'static str) -> Self {
        Self::Malformed { place: place.into(), problem }
    }
}
