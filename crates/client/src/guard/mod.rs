//! The rules of the guard, a circuit breaker that a whole fleet shares through the gateway's feed.
//!
//! They decide from memory, with the time passed in. `guard_feed` and `guarded` are the network around them.

mod breakers;
mod fleet;
mod hold;
mod rules;
mod standing;

pub(crate) use self::rules::{Check, Rules, Settings};
