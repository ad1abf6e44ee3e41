//! The check that incidents and counts by minute are exact, and the same on every gateway.

use super::*;

impl Rig {
    /// Holds once the rig has settled, if it has sent only its traffic and marks, and none of that was lost.
    pub(crate) async fn check_incidents_and_counts(&self) {
        // Each message of the traffic has one block, one outage and three failures of tier C.
        let marked = self.producer.marked();
        let messages = (self.producer.sent() - marked) / FAILURES_PER_MESSAGE;
        let (incidents, counts) = self.fleet.agreed_incidents_and_counts().await;

        let mut totals = Vec::new();
        for incident in &incidents {
            let [part] = &incident.services[..] else {
                panic!("not of one service: {incident:?}");
            };
            let by_minute: u64 = by_tier(&incident.minutes).iter().sum();
            assert_eq!((part.total, by_minute), (incident.total, incident.total));
            totals.push(format!("{} {} x{}", part.service, part.codes.join(" "), part.total));
        }
        totals.sort();
        let expected = [
            format!("api DOWN x{messages}"),
            format!("api UNPAID x{messages}"),
            format!("marks UNPAID x{marked}"),
        ];
        assert_eq!(totals, expected);

        let of_service = |name| {
            let found = counts.services.iter().find(|counts| counts.service == name);
            by_tier(&found.unwrap().minutes)
        };
        assert_eq!(by_tier(&counts.minutes), [messages + marked, messages, 3 * messages]);
        assert_eq!(of_service("api"), [messages, messages, 3 * messages]);
        assert_eq!(of_service("marks"), [marked, 0, 0]);
    }
}

impl Fleet {
    /// Waits until every gateway gives the same answers, which may differ while a frame is on its way.
    pub(crate) async fn agreed_incidents_and_counts(&self) -> (Vec<Incident>, ListCountsResponse) {
        let mut answers = Vec::new();
        eventually("every gateway to have the same incidents and counts", async || {
            answers.clear();
            for gateway in &self.gateways {
                answers.push((incidents_of(gateway).await, counts_of(gateway).await));
            }
            answers.iter().all(|answer| *answer == answers[0])
        })
        .await;
        answers.remove(0)
    }
}

pub(crate) async fn incidents_of(gateway: &Gateway) -> Vec<Incident> {
    let answer = gateway.grpc().list_incidents(ListIncidentsRequest::default()).await;
    let page = answer.unwrap().into_inner();
    assert_eq!(page.next_page_token, "");
    page.incidents
}

/// Without the gateway's time, which moves on.
async fn counts_of(gateway: &Gateway) -> ListCountsResponse {
    let answer = gateway.grpc().list_counts(ListCountsRequest::default()).await;
    ListCountsResponse {
        time: None,
        ..answer.unwrap().into_inner()
    }
}

/// The failures of tiers A, B and C.
fn by_tier(minutes: &[MinuteCount]) -> [u64; 3] {
    minutes.iter().fold([0; 3], |[a, b, c], minute| {
        [a + minute.tier_a, b + minute.tier_b, c + minute.tier_c]
    })
}
