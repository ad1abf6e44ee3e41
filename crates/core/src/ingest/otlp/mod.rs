//! Reads an OTLP export of logs or traces, in protobuf or JSON, and finds the failures in it.
//!
//! `failures` walks through the export. One failure often shows several times in its trace, and each of these is a
//! `sighting`. `traces` remembers them from one export to the next, so that the failure counts once.

mod client_spans;
mod decode;
mod exception;
mod failed_call;
mod failures;
mod log_record;
mod origin;
mod refused;
mod sighting;
#[cfg(test)]
mod tests;
mod trace;
mod traces;
mod unsent;
mod values;

pub use client_spans::ClientSpans;
pub use decode::Encoding;
pub use failures::Failures;
pub use refused::Refused;
pub use sighting::{Sighting, Success};
pub use traces::{Ready, Sender, Taken, Traces};

/// What an export holds.
#[derive(Clone, Copy, Debug)]
pub enum Signal {
    /// Log records.
    Logs,
    /// Spans.
    Traces,
    /// Taken only because one variable sets the endpoint of every signal.
    Metrics,
}

/// Reads a body that is already unpacked.
pub fn read(body: &[u8], signal: Signal, encoding: Encoding) -> Result<Failures, Refused> {
    match signal {
        Signal::Logs => Failures::of_logs(&decode::message(body, encoding)?),
        Signal::Traces => {
            let request = decode::message(body, encoding)?;
            let mut failures = Failures::of_traces(&request)?;
            failures.client_spans = ClientSpans(request);
            Ok(failures)
        }
        Signal::Metrics => Ok(Failures::of_metrics()),
    }
}
