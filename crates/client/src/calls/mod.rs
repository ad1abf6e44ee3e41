//! Counts of the calls to a dependency that has lately failed. They tell the gateway when it works again.

mod call;
mod counter;
mod failed_call;

pub(crate) use self::{
    call::{Call, Permit},
    counter::{CallCounter, NAMES_BYTES_MAX},
    failed_call::FailedCall,
};
