//! Gives a [rig](https://docs.rs/rig-agent) agent the tools of a [`readfirst`] trace.
//!
//! ```
//! use readfirst::{Gate, Scope};
//! use readfirst_rig::GatedTools;
//! use rig_agent::AgentBuilder;
//!
//! async fn help(gate: &Gate, builder: AgentBuilder) -> anyhow::Result<String> {
//!     let trace = gate.trace(Scope::new("alice").grant("cancel_order"));
//!     let agent = builder.gated_tools(&trace).default_max_turns(10).build();
//!     Ok(agent.prompt("Cancel order 42.").await?.output().into())
//! }
//! ```

#![warn(clippy::unwrap_used, clippy::expect_used)]

mod conversation;
mod hook;
mod shown;
mod tool;

use std::sync::Arc;

use readfirst::Trace;
use rig_agent::AgentBuilder;
use rig_agent::agent::{NoToolConfig, WithBuilderTools};

use crate::conversation::Conversation;
use crate::hook::Boundaries;

/// Adds [`gated_tools`](Self::gated_tools) to rig's [`AgentBuilder`].
pub trait GatedTools {
    /// Gives the agent the tools that `trace` may call, and makes each model message one turn.
    ///
    /// A trace is one conversation, and so the agent is too: build one for each, and prompt it once
    /// at a time. A read counts for as long as its result is in the history that the model is sent.
    #[must_use]
    fn gated_tools(self, trace: &Trace) -> AgentBuilder<WithBuilderTools>;
}

impl GatedTools for AgentBuilder<NoToolConfig> {
    fn gated_tools(self, trace: &Trace) -> AgentBuilder<WithBuilderTools> {
        self.dynamic_tools(Vec::new()).gated_tools(trace)
    }
}

impl GatedTools for AgentBuilder<WithBuilderTools> {
    fn gated_tools(self, trace: &Trace) -> Self {
        let conversation = Arc::new(Conversation::new(trace.clone()));
        let tools = trace.tools().into_iter().filter_map(|spec| tool::dynamic(spec, conversation.clone()));
        self.dynamic_tools(tools.collect()).add_hook(Boundaries(conversation))
    }
}

// A link to the page in `docs`, which packaging replaces with a copy.
#[cfg(doctest)]
#[doc = include_str!("../manual.md")]
mod manual {}
