//! Faults in real processes, under acknowledged traffic. See docs/guarantees.md.
//!
//! `make chaos-short` repeats each fault a few times and only prints how long the feed took to
//! resume. `make chaos` sets `CHAOS=full`, which repeats them more and holds those times to their targets.

mod backlog;
mod brokers;
mod floods;
mod lanes;
mod links;
mod loads;
mod owners;
mod resume;
mod rig;
mod short_flood;
mod soak;
mod storage;
#[cfg(feature = "upgrade")]
mod upgrade;
