//! Counts of the calls to a dependency that has lately failed. They tell the gateway when it works again.

mod counter;
mod failed_call;

pub(crate) use self::{counter::CallCounter, failed_call::FailedCall};
