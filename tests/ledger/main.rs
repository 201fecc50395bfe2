//! What the gate knows a model to have seen, through versions, pages, races and long conversations.

mod bounds;
mod cancellation;
mod context;
mod coverage;
mod desk;
mod floods;
mod freshness;
mod model;
mod names;
mod nesting;
mod property;
mod races;
mod retries;
mod snapshots;
mod support;
mod values;
mod writes;
