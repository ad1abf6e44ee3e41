//! The messages of the faultgate error gateway, generated from its `.proto` files.
//!
//! Producers start at [`v1::Failure`] and subscribers at [`v1::SubscribeResponse`]. With serde, each
//! message reads and writes canonical proto3 JSON. The `grpc` feature adds the client and server stubs.
//!
//! Later releases add fields and enum values, so build messages with `..Default::default()` and give
//! each `match` a wildcard arm. An enum value that this release does not know is unspecified in JSON.

mod names;
mod time;

pub use names::Named;
pub use time::{Duration, InvalidTime, Timestamp};

#[allow(missing_docs, unreachable_pub, clippy::all, rustdoc::all)]
mod generated {
    /// The public contract.
    pub mod v1 {
        include!(concat!(env!("OUT_DIR"), "/faultgate.v1.rs"));
        include!(concat!(env!("OUT_DIR"), "/faultgate.v1.serde.rs"));
    }
    pub mod journal {
        pub mod v1 {
            include!(concat!(env!("OUT_DIR"), "/faultgate.journal.v1.rs"));
        }
    }
}

/// The gateway's storage format. Not part of this crate's API.
#[doc(hidden)]
pub use generated::journal::v1 as journal;
pub use generated::v1;

/// An encoded `FileDescriptorSet` of [`v1`] and its imports, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
