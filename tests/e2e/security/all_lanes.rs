//! `lane=*` and hints show a token nothing that it could not see otherwise.

use super::*;

async fn listed(gateway: &Gateway, token: &str, services: &[&str]) -> ListConditionsResponse {
    let request = ListConditionsRequest {
        lane: "*".into(),
        services: services.iter().map(|&service| service.into()).collect(),
        ..Default::default()
    };
    let answer = gateway.grpc().list_conditions(with(token, request)).await;
    answer.unwrap().into_inner()
}

#[tokio::test]
async fn every_lane_means_only_what_the_token_covers() {
    let (gateway, _files) = closed("lanes = ['one', 'two', 'three']").await;
    for (lane, service, failure) in [
        ("one", "checkout", outage("acme")),
        ("two", "payroll", outage("globex")),
        ("three", "vault", block("initech")),
    ] {
        let request = PublishRequest {
            lane: lane.into(),
            service: service.into(),
            ..publishing([failure])
        };
        gateway.grpc().publish(with(&operator(), request)).await.unwrap();
    }
    let all = async || listed(&gateway, &operator(), &[]).await.conditions;
    eventually("the conditions", async || all().await.len() == 3).await;
    let hidden = all()
        .await
        .into_iter()
        .find(|condition| condition.service == "vault")
        .unwrap();
    assert!(
        listed(&gateway, &operator(), &["Vault"])
            .await
            .hint
            .contains("\"vault\"")
    );

    let of_two_lanes = token(json!({"can": ["subscribe", "act"], "lanes": ["one", "two"]}));
    for (token, expected) in [
        (of_two_lanes, &["checkout", "payroll"][..]),
        (tenant("acme"), &["checkout"][..]),
    ] {
        let list = listed(&gateway, &token, &[]).await;
        let services: Vec<_> = list
            .conditions
            .iter()
            .map(|condition| condition.service.as_str())
            .collect();
        assert_eq!(services, expected);
        assert_eq!(list.status.as_ref().unwrap().level(), StatusLevel::Recovering);

        let request = SubscribeRequest {
            lane: "*".into(),
            ..everything()
        };
        let mut feed = gateway
            .grpc()
            .subscribe(with(&token, request))
            .await
            .unwrap()
            .into_inner();
        let mut snapshot = Snapshot::default();
        while !snapshot.last {
            if let Some(Event::Snapshot(chunk)) = feed.message().await.unwrap().unwrap().event {
                snapshot.conditions.extend(chunk.conditions);
                (snapshot.last, snapshot.status) = (chunk.last, chunk.status);
            }
        }
        assert_eq!((snapshot.conditions, snapshot.status), (list.conditions, list.status));

        let request = DismissConditionRequest {
            lane: "*".into(),
            id: hidden.id.clone(),
            ..Default::default()
        };
        let refusal = gateway
            .grpc()
            .dismiss_condition(with(&token, request))
            .await
            .unwrap_err();
        assert_eq!(refusal.code(), tonic::Code::NotFound);

        // A hidden service gets the hint of one that does not exist.
        let hint = async |service: &str| listed(&gateway, &token, &[service]).await.hint.replace(service, "NAME");
        let of_none = hint("nobody").await;
        assert_eq!([&hint("vault").await, &hint("Vault").await], [&of_none, &of_none]);
        assert!(hint("Checkout").await.contains("did you mean \"checkout\""));
    }
}
