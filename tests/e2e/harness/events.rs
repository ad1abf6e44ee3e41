//! A reader of server-sent events.

use super::*;

pub(crate) struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Events {
    pub(crate) async fn open(gateway: &Gateway, query: &str, last_event_id: Option<&str>) -> Self {
        let mut request = gateway.http.get(format!("{}/v1/events{query}", gateway.api));
        if let Some(id) = last_event_id {
            request = request.header("Last-Event-ID", id);
        }
        let response = request.send().await.unwrap().error_for_status().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self {
            response,
            unread: Vec::new(),
        }
    }

    /// The name and the data of the next event that is no heartbeat and no bare change of status,
    /// or `None` at a clean end. Checks that an event's id is its cursor.
    pub(crate) async fn next(&mut self) -> Option<(String, SubscribeResponse)> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread
                    .extend(within("an event", self.response.chunk()).await.unwrap()?);
                continue;
            };
            let text = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| {
                text.lines()
                    .find_map(|line| line.strip_prefix(name))
                    .unwrap_or("")
                    .trim_start()
            };
            let data: SubscribeResponse = serde_json::from_str(field("data:")).unwrap();
            assert_eq!(field("id:"), data.cursor);
            match &data.event {
                Some(Event::Heartbeat(_)) => assert_eq!(field("event:"), "heartbeat"),
                Some(Event::Update(update)) if told(update).is_empty() => {}
                _ => return Some((field("event:").into(), data)),
            }
        }
    }

    /// The next event, which must be an update, as its lines and its id.
    pub(crate) async fn update(&mut self) -> (Vec<String>, String) {
        match self.next().await.unwrap() {
            (
                name,
                SubscribeResponse {
                    event: Some(Event::Update(update)),
                    cursor,
                    ..
                },
            ) if name == "update" => (told(&update), cursor),
            other => panic!("expected an update, got {other:?}"),
        }
    }
}
