//! Reports on a failure: what the rules can say of it, and what history adds.

pub mod history;
pub mod report;
