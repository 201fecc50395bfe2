//! The adapter inside rig's own agent loop. Only the model is scripted.

mod history;
mod shop;
mod turns;
