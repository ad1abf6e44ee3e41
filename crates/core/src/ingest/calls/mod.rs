//! Counts an SDK's outgoing spans as `Calls`, on behalf of a service that sends none itself.
//!
//! `otlp` and `sentry` make a [`Call`] of each span, but only for a service that is in trouble. [`RecentFailures`] and
//! the lane's standing conditions say what that [`Trouble`] is, and [`count`] makes records of the calls that bear on it.

mod call;
mod count;
mod recent;
#[cfg(test)]
mod tests;
mod trouble;

pub(super) use call::{Attribute, http_status};
pub use call::{Call, CallResult};
pub use count::count;
pub use recent::{FailedCall, RecentFailures};
pub use trouble::{Standing, Target, Trouble};
