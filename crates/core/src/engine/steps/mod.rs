//! The engine's steps: the order in which it calls its parts for each thing that can happen.
//!
//! No step has state of its own, and none reaches into a part's.

mod endings;
mod failures;
mod findings;
mod notices;
mod outcomes;
mod room;
mod time;
