//! Any Sentry envelope is refused, or gives an id that is safe to echo and a record that can be written as JSON.

#![no_main]

use std::sync::LazyLock;

use faultgate_core::{
    ingest::sentry,
    triage::{Triage, TriageSettings},
};

static TRIAGE: LazyLock<Triage> = LazyLock::new(|| Triage::new(&TriageSettings::default()).expect("the defaults hold"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The second form takes the fuzzer past the framing, to the event.
    for body in [input, &[b"{}\n{\"type\":\"event\"}\n", input].concat()] {
        if let Ok(envelope) = sentry::read(body, &TRIAGE) {
            assert!(envelope.event_id.bytes().all(|byte| byte.is_ascii_hexdigit()));
            serde_json::to_vec(&envelope.record).expect("a record serializes");
        }
    }
});
