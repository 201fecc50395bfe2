//! The call path. Direct calls, JSON calls, plan steps and replay all take it.
//!
//! | step | where |
//! |---|---|
//! | 1–2: trace, tool, arguments | `route` |
//! | 3–10, in order; 4: the scope; 10: the row | `admit` |
//! | 3: resources | `naming` |
//! | 5: locks | `claim` |
//! | 6: earlier writes | `earlier` |
//! | 7–8: the ledger and the check | `judge`, with `remedy` |
//! | 9: shadow mode and confirmation | `hold` |
//! | 11: the body and its outcome | `conclude`, then `finish` or `failure` |
//! | 11: what the result showed | `sight`, then `learn` |
//!
//! Only `conclude` is generic, so each tool adds little code to a program. A small call's time goes
//! on fetching instructions, so what most calls skip is set `aside`, done `rarely` or `#[cold]`.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only for generated code, through the hidden module"
)]

mod admit;
mod attempt;
mod claim;
mod conclude;
mod earlier;
mod failure;
mod finish;
pub(crate) mod hold;
mod hooks;
mod judge;
mod learn;
mod naming;
mod remedy;
mod returns;
pub(crate) mod route;
mod sight;

/// Boxed, so that a step that passes returns one word.
type Refusal = Box<crate::data::error::GateError>;

pub use self::admit::admit;
pub(crate) use self::attempt::{CANCELLED, NEVER_RUN};
pub use self::conclude::{Ending, Pass, conclude};
pub use self::hooks::{After, Before, Found};
pub use self::returns::{Returned, ToolResult};
pub(crate) use self::route::Purpose;
pub use self::route::{Delivery, Route};
