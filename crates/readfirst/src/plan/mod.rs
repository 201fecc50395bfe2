//! Plans: writes that wait for a person.

pub use crate::data::error::PlanFault;
pub use crate::data::plan::{Move, Plan, PlanQuery, PlanStatus, Step, StepOutcome};
