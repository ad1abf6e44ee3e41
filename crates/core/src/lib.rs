//! The rules of the faultgate error gateway, with no I/O and no clock.
//!
//! Read [`engine::Engine`] first: it is given input and the time, and returns frames. A
//! [`state::State`] is what frames add up to, and [`feed`] cuts them down to what one subscriber sees.
//! Storing frames and serving subscribers is left to the `faultgate` crate.
//!
//! This crate exists for the gateway and has no stable API. Services use `faultgate-proto`.

pub mod engine;
pub mod explain;
pub mod feed;
pub mod ingest;
pub mod journal;
pub mod model;
pub mod state;
pub mod triage;

pub use model::units::Millis;
