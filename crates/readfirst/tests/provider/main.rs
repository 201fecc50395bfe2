//! The providers' wire formats.

mod answers;
mod loops;
mod schemas;
mod transcripts;
