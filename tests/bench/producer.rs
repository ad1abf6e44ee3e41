//! Publishes messages that were encoded beforehand.

use async_nats::{Client, Request};

use crate::{harness::*, workload::Message};

/// How much may be on its way before an acknowledgement is awaited, which covers all before it.
const WINDOW_MESSAGES: usize = 1000;
const WINDOW_BYTES: usize = 1 << 20;

/// Returns once the input stream has them all. Message `n` leaves no sooner than `n` times `spacing` from now.
pub(crate) async fn publish(client: &Client, messages: &[Message], spacing: Duration) {
    let (started, mut bytes) = (Instant::now(), 0);
    for (index, message) in messages.iter().enumerate() {
        let due = started + spacing * index as u32;
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
        }
        bytes += message.payload.len();
        if bytes >= WINDOW_BYTES || (index + 1).is_multiple_of(WINDOW_MESSAGES) || index + 1 == messages.len() {
            store(client, message.clone()).await;
            bytes = 0;
        } else {
            client
                .publish(message.subject.clone(), message.payload.clone())
                .await
                .unwrap();
        }
    }
}

pub(crate) async fn store(client: &Client, message: Message) {
    let request = Request::new().timeout(None).payload(message.payload);
    let ack = within("the input stream", client.send_request(message.subject, request))
        .await
        .unwrap();
    let ack: serde_json::Value = serde_json::from_slice(&ack.payload).unwrap();
    assert!(ack["seq"].as_u64() > Some(0), "{ack}");
}
