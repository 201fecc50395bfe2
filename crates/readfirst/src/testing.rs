//! What a test of a write needs: a gate that lets it write, and a lost answer to retry.
//!
//! ```
//! use std::sync::{Arc, Mutex};
//! use readfirst::testing::{assert_retry_has_one_effect, sandbox};
//! use readfirst::{Call, Scope, ToolCall, tool, tools};
//!
//! /// The key of each charge made.
//! type Charges = Mutex<Vec<String>>;
//!
//! /// Charge the customer.
//! #[tool(kind = "write", needs = "nothing", requires = "charge", idempotent = true)]
//! async fn charge(#[state] charges: &Charges) -> Result<(), String> {
//!     let (key, mut charges) = (Call::current().unwrap().key(), charges.lock().unwrap());
//!     if !charges.contains(&key) {
//!         charges.push(key);
//!     }
//!     Ok(())
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let charges = Arc::new(Charges::default());
//! let gate = sandbox().tools(tools![charge]).state(charges.clone()).build()?;
//! let trace = gate.trace(Scope::new("alice").grant("charge"));
//!
//! let call = ToolCall::new("charge", "{}");
//! assert_retry_has_one_effect(&trace, call, async || charges.lock().unwrap().len()).await;
//! # Ok(()) }
//! ```

use std::time::Duration;

use crate::{Gate, GateBuilder, GateError, Memory, ToolCall, Trace};

/// Starts a gate for a test: in memory, allowed to write, and with no grace period to wait out.
///
/// Give it only state that reaches no real system.
pub fn sandbox() -> GateBuilder {
    Gate::builder(Memory::new()).sandbox().grace(Duration::ZERO)
}

/// Makes the write `call`, drops its answer as a time-out would, and makes it again as a model would.
///
/// `effects` counts what the backend has done, such as the rows in its table of charges. Make the
/// reads that `call` needs first.
///
/// A tool with neither `idempotent` nor `reconcile` passes, since the gate holds its retry back.
///
/// # Panics
/// Unless the first attempt adds exactly one effect and the retry adds none. Also if the gate has a
/// grace period, which would hide a wrong "did not happen" from `reconcile`.
pub async fn assert_retry_has_one_effect(trace: &Trace, call: ToolCall, effects: impl AsyncFn() -> usize) {
    assert!(
        trace.gate().0.settings.grace.is_zero(),
        "build this gate with `testing::sandbox()`, or with `.grace(Duration::ZERO)`"
    );
    let (tool, once) = (call.name.clone(), effects().await + 1);

    let first = trace.dispatch([ToolCall { loses_answer: true, ..call.clone() }]).await.remove(0);
    assert!(
        matches!(first.refusal(), Some(GateError::OutcomeUnknown { call, .. }) if *call == first.call_id()),
        "{tool} did not run as a write, so there is nothing to retry. {}",
        first.text()
    );
    assert_eq!(effects().await, once, "the first attempt at {tool} should add exactly one effect");

    let retry = trace.dispatch([call]).await.remove(0);
    assert_eq!(
        effects().await,
        once,
        "retrying {tool} had an effect of its own. Its backend must honour `Call::key` if it is \
         `idempotent`, and its `reconcile` must find the first attempt. The retry's reply: {}",
        retry.text()
    );
}
