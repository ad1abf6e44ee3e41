//! The engine's steps: the order in which it calls its parts for each thing that can happen.
//!
//! No step has state of its own, and none reaches into a part's.

mod attempts;
mod calls;
mod early_failures;
mod endings;
mod estimates;
mod failures;
mod findings;
mod give_ups;
mod holds;
mod incidents;
mod judged;
mod notes;
mod notices;
mod outcomes;
mod paging;
mod room;
mod time;
