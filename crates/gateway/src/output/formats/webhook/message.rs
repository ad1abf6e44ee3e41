//! The body and id of one request to a webhook.

use bytes::Bytes;
use faultgate_proto::Timestamp;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// Made once, so that every try sends the same.
pub(super) struct Message {
    pub id: String,
    pub body: Bytes,
}

/// Where in the feed a message comes from, and when it is made.
pub(super) struct Origin<'a> {
    pub lane: &'a str,
    pub output: &'a str,
    pub cursor: &'a str,
    pub time: Timestamp,
}

#[derive(Serialize)]
struct Body<'a> {
    r#type: &'a str,
    timestamp: Timestamp,
    lane: &'a str,
    data: &'a RawValue,
}

impl Message {
    pub(super) fn new(origin: &Origin<'_>, kind: &str, data: &impl Serialize) -> serde_json::Result<Self> {
        let data = to_raw_value(data)?;
        // The same news at the same place has the same id, whichever replica sends it.
        let identity = [origin.lane, origin.output, origin.cursor, kind, data.get()].join("\n");
        let hash = xxhash_rust::xxh3::xxh3_128(identity.as_bytes());
        let body = Body {
            r#type: kind,
            timestamp: origin.time,
            lane: origin.lane,
            data: &data,
        };
        Ok(Self {
            id: format!("msg_{hash:032x}"),
            body: serde_json::to_vec(&body)?.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use faultgate_proto::v1::Condition;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_enum_value_of_a_later_release_is_sent_as_unspecified() {
        let origin = Origin {
            lane: "default",
            output: "webhook/pager",
            cursor: "1",
            time: Timestamp::default(),
        };
        let condition = Condition {
            id: "7".into(),
            tier: 99,
            ..Condition::default()
        };
        let message = Message::new(&origin, "update", &condition).unwrap();
        let body: Value = serde_json::from_slice(&message.body).unwrap();
        assert_eq!(body["data"], json!({"id": "7", "tier": "TIER_UNSPECIFIED"}));
    }
}
