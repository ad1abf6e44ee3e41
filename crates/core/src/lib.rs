//! The rules of the faultgate error gateway, with no I/O and no clock.
//!
//! Read [`engine::Engine`] first: it is given input and the time, and returns frames. A
//! [`state::State`] is what frames add up to, and [`feed`] cuts them down to what one subscriber sees.
//! Storing frames and serving subscribers is left to the `faultgate` crate.
//!
//! This crate exists for the gateway and has no stable API. Services use `faultgate-proto`.

pub mod access;
pub mod decode;
pub mod engine;
pub mod feed;
pub mod history;
pub mod journal;
pub mod lane_clock;
pub mod names;
pub mod ownership;
pub mod report;
pub mod scope;
pub mod settings;
pub mod state;
pub mod tally;
pub mod text;
pub mod tier;
pub mod triage;
pub mod units;
mod work;

/// Milliseconds: since the Unix epoch for a time, and plain for a span.
pub type Millis = u64;
