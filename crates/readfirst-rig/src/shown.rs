//! Follows replies through rig's history, and has the trace forget those that leave it.
//!
//! rig's history belongs to the caller, who may pass all of it, part of it or none with the next
//! prompt. It tells a tool nothing of the call's id, so replies are followed a turn at a time.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::take;

use readfirst::{Id, Trace};
use rig_agent::core::message::{Message, ToolResultContent, UserContent};

#[derive(Default)]
pub(crate) struct Shown {
    /// Replies that are not yet in a message.
    pending: Vec<Id>,
    exchanges: Vec<Exchange>,
}

/// The replies of one turn, and digests of the calls and results that carry them.
struct Exchange {
    replies: Vec<Id>,
    digests: Vec<u64>,
}

impl Shown {
    pub(crate) fn answered(&mut self, reply: Id) {
        self.pending.push(reply);
    }

    /// Ties the pending replies to the last two messages, if those are calls and then results.
    pub(crate) fn hand_over(&mut self, trace: &Trace, last: Option<[&Message; 2]>) {
        let replies = take(&mut self.pending);
        match last {
            _ if replies.is_empty() => {}
            Some(messages @ [_, Message::User { content }])
                if content.iter().any(|part| matches!(part, UserContent::ToolResult(_))) =>
            {
                self.exchanges.push(Exchange { replies, digests: digests(messages) });
            }
            _ => trace.forget_calls(replies),
        }
    }

    /// Forgets each turn that `history` does not hold as it was.
    pub(crate) fn keep_only<'m>(&mut self, trace: &Trace, history: impl IntoIterator<Item = &'m Message>) {
        if self.exchanges.is_empty() {
            return;
        }
        let present: HashSet<_> = digests(history).into_iter().collect();
        let gone =
            self.exchanges.extract_if(.., |turn| !turn.digests.iter().all(|one| present.contains(one)));
        let gone: Vec<_> = gone.flat_map(|turn| turn.replies).collect();
        if !gone.is_empty() {
            trace.forget_calls(gone);
        }
    }
}

// Ids alone would not do: some providers number every conversation's calls from one.
fn digests<'m>(messages: impl IntoIterator<Item = &'m Message>) -> Vec<u64> {
    let mut digests = Vec::new();
    for message in messages {
        match message {
            Message::Assistant(message) => digests.extend(
                message
                    .tool_calls()
                    .map(|call| digest((&call.id, &call.function.name, &call.function.arguments))),
            ),
            Message::User { content } => digests.extend(content.iter().filter_map(|part| match part {
                UserContent::ToolResult(result) => {
                    Some(digest((&result.call, result.content.first().map(text))))
                }
                _ => None,
            })),
            Message::System { .. } => {}
        }
    }
    digests
}

fn text(content: &ToolResultContent) -> &str {
    if let ToolResultContent::Text(content) = content { &content.text } else { "" }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
