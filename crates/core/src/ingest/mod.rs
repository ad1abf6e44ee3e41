//! Reads whatever a producer sent: protobuf, JSON or plain text.
//!
//! Start at [`scan`]. JSON and text are first rewritten as a protobuf batch, so one reader decides
//! what every record means. Input that cannot be used becomes a failure that says why.
//!
//! A payload goes through these files in order:
//!
//! 1. `format` tells protobuf, JSON and text apart, and `text` decodes the last two.
//! 2. `json` finds the records in JSON or text, and `json_fields` encodes their fields.
//! 3. `payload` walks through the batch, and `record` checks each record against `schema`.
//!    A clean failure is read in place by `view`. `repair` leaves out wrong fields, and `reach` makes
//!    sure that doing so never widens a record. `conventions` finds its dependency and environment in its attributes.
//! 4. A record that came by the API is made fit for the input stream by `prepare` and `seal`.
//!
//! `sentry` and `otlp` make records of what those SDKs send, and join at the last step. `calls` counts their
//! outgoing spans.
//! `log_line` finds the error in a structured log line, for steps 2 and 3 and for SDKs alike.

mod attributes;
mod banner;
pub mod calls;
mod conventions;
mod format;
mod item;
mod json;
mod json_doubt;
mod json_fields;
mod json_shape;
mod json_value;
mod library_error;
mod limits;
mod log_line;
mod non_finite;
#[cfg(feature = "otlp")]
pub mod otlp;
mod payload;
mod prepare;
mod reach;
mod record;
mod repair;
mod schema;
mod seal;
pub mod sentry;
#[cfg(test)]
mod tests;
mod text;
mod times;
mod unusable;
mod view;
mod wire;

pub use item::{Item, service_and_scope};
pub use limits::{JSON_DEPTH_MAX, PAYLOAD_BYTES_MAX, RECORD_BYTES_MAX, RECORDS_MAX, TooLarge};
pub use payload::{Unread, json_text, records, records_among, records_with, scan};
pub use prepare::prepare;
pub use reach::ServiceFrom;
pub use repair::failure;
pub use text::text;
pub use view::FailureView;
