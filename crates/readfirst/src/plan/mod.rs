//! Plans: writes that wait for a person.
//!
//! A planner reads through a read-only trace and answers with data that fits
//! [`Trace::plan_schema`](crate::Trace::plan_schema). A call to a `confirm` tool becomes a plan of
//! one step by itself. Either way the arguments and the evidence are frozen, and waiting is a
//! stored value that outlives the process.
//!
//! ```
//! use readfirst::plan::{PlanStatus, REVIEW};
//! use readfirst::{Gate, GateError, Scope};
//!
//! async fn walk_through(gate: &Gate, model_output: &str) -> Result<(), GateError> {
//!     let planner = gate.trace(Scope::new("alice").read_only());
//!     // The model reads with `planner.tools()`, and then writes its plan.
//!     let plan = planner.propose(model_output).await?;
//!
//!     let bob = Scope::new("bob").grant(REVIEW).grant("cancel_order");
//!     gate.approve(&bob, plan.id).await?;
//!     let applied = gate.apply(&bob, plan.id).await?;
//!     assert_eq!(applied.plan.status, PlanStatus::Applied);
//!     Ok(())
//! }
//! ```
//!
//! # Who may do what
//!
//! A plan's *reviewers* are the scopes of its tenant that hold [`REVIEW`] and may read its
//! resources. For a plan of one step, the tool's `approver` capability serves in place of `REVIEW`.
//!
//! | to | a scope must be |
//! |---|---|
//! | see it | a reviewer, its proposer, or someone who has moved it |
//! | approve it | a reviewer who holds every `approver` capability of its tools |
//! | reject it | a reviewer, or its proposer |
//! | apply it | allowed to make every one of its calls |
//!
//! The proposer may neither approve nor apply. The exceptions are a `confirm` call and a gate built
//! with [`allow_self_approval`](crate::GateBuilder::allow_self_approval), and neither reaches a
//! tool that names an `approver`.

mod access;
mod apply;
mod decide;
mod draft;
mod lease;
mod preflight;
mod propose;
mod review;

pub use self::access::REVIEW;
pub use self::apply::Applied;
pub use self::review::{Evidence, Review};
pub use crate::data::error::PlanFault;
pub use crate::data::plan::{Move, Plan, PlanQuery, PlanStatus, Step, StepOutcome};
