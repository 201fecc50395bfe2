//! The audit log: its rows, and how to ask for them.

pub use crate::data::query::Query;
pub use crate::data::record::{Ground, Origin, PlanOrigin, Record, Source, Target};
pub use crate::data::row::{End, Finding, Row, Settlement, Shown, Status};
pub use crate::data::seen::Extent;
pub use crate::data::time::Timestamp;
