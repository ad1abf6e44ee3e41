//! The rules of faultgate.

pub mod decode;
pub mod tally;
pub mod text;
pub mod triage;
