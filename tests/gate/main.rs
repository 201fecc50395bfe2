//! The gate as a user meets it: attribute, scope, arguments and dispatch.

mod shop;
mod signatures;
