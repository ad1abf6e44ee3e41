//! What a Rust service links to report failures to faultgate, and to follow its feed.
//!
//! Producers start at [`Reporter`], and subscribers at `Gateway::subscribe`. Tiers, batching of
//! notices and redaction are left to the gateway. Everything here runs on Tokio, with timers on.
//! [`Reporter::guard`] stops and resumes the calls of a whole fleet to one dependency.
//!
//! ```no_run
//! # #[cfg(feature = "grpc")]
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use faultgate_client::{Gateway, Reporter};
//!
//! let reporter = Reporter::builder("billing").grpc(Gateway::new("http://127.0.0.1:7477")?)?;
//! if let Err(error) = std::fs::read("prices.json") {
//!     reporter.error(&error);
//! }
//! reporter.flush(std::time::Duration::from_secs(2)).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `nats` | yes | `Builder::nats`, `connect_nats`, `Actions` |
//! | `grpc` | yes | `Builder::grpc`, `Gateway`, `Subscriber` |
//! | `tracing` | no | `ReportLayer` |

#[cfg(not(any(feature = "nats", feature = "grpc")))]
compile_error!("faultgate-client needs a way out: turn on its `nats` or `grpc` feature");

#[cfg(feature = "nats")]
mod actions;
mod backoff;
mod builder;
mod calls;
mod error;
mod failure;
mod fallback;
#[cfg(feature = "grpc")]
mod gateway;
#[cfg(feature = "grpc")]
mod grpc;
mod guard;
mod guard_feed;
mod guarded;
mod heartbeat;
mod held;
#[cfg(feature = "tracing")]
mod layer;
mod lock;
mod names;
#[cfg(feature = "nats")]
mod nats;
mod operation;
mod queue;
mod rank;
#[cfg(feature = "grpc")]
mod refusal;
mod reporter;
#[cfg(feature = "grpc")]
mod resume;
mod retry;
mod scope;
mod sender;
#[cfg(feature = "grpc")]
mod subscriber;
#[cfg(test)]
mod tests;

#[cfg(feature = "nats")]
pub use async_nats;
pub use faultgate_proto::{self as proto, v1};
#[cfg(feature = "grpc")]
pub use tonic;

#[cfg(feature = "tracing")]
pub use self::layer::ReportLayer;
#[cfg(feature = "nats")]
pub use self::{actions::Actions, nats::connect_nats};
pub use self::{
    builder::Builder,
    error::{FlushError, SetupError},
    failure::failure,
    fallback::{FallbackBuilder, FallbackChain, Served, Source},
    heartbeat::Heartbeat,
    held::{GuardError, Held},
    operation::Operation,
    queue::Stats,
    reporter::Reporter,
    retry::RetryPolicy,
};
#[cfg(feature = "grpc")]
pub use self::{
    gateway::Gateway,
    subscriber::{Event, Subscriber},
};
