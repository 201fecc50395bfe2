//! The providers' wire formats.

mod answers;
mod transcripts;
