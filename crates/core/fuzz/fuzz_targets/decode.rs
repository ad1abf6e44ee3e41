//! Any payload gives at least one record, and every record can be written as JSON.

#![no_main]

use faultgate_core::ingest::{self, Item};

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    serde_json::to_vec(&ingest::failure(payload)).expect("a failure serializes");
    for content_type in [
        None,
        Some("application/protobuf"),
        Some("application/json"),
        Some("text/plain"),
    ] {
        let mut items = 0;
        ingest::scan(payload, content_type, |item, _| {
            items += 1;
            if let Item::Failure(view) = item {
                assert!(view.wasted().all(|(_, amount)| amount.is_finite() && amount > 0.0));
            }
        });
        let records = ingest::records(payload, content_type);
        assert!(items > 0);
        assert_eq!(items, records.as_ref().map_or(1, Vec::len));
        serde_json::to_vec(&records.unwrap_or_default()).expect("records serialize");
    }
});
