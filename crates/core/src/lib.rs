//! The rules of faultgate.

pub mod tally;
pub mod text;
pub mod triage;
