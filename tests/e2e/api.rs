//! The calls beside the feed, over gRPC.

use futures_util::{StreamExt, stream};
use prost::Message;
use tonic::Code;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::harness::*;

const SERVICE: &str = "faultgate.v1.GatewayService";

#[tokio::test]
async fn a_publish_that_is_retried_with_its_id_counts_once() {
    let (_nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    let records = batch([outage("acme"), Failure::default()]).records;
    let request = PublishRequest {
        records,
        service: "api".into(),
        id: "once".into(),
        ..Default::default()
    };
    for duplicate in [false, true] {
        let response = gateway.grpc().publish(request.clone()).await.unwrap().into_inner();
        assert_eq!(
            response,
            PublishResponse {
                accepted: 2,
                flawed: 1,
                duplicate,
                ..Default::default()
            }
        );
    }
    gateway.send([block("marker")]).await;
    feed.until_told("opened A UNPAID @marker x1").await;
    assert_eq!(gateway.totals().await.failures, 3);
}

#[tokio::test]
async fn requests_whose_services_and_ids_only_join_alike_are_not_duplicates() {
    let (_nats, gateway) = stack().await;
    // Enough for two messages, the second of which has the suffix `:part1`.
    let large = vec![
        Failure {
            message: "x ".repeat(2000),
            ..outage("acme")
        };
        150
    ];
    let small = vec![outage("acme")];
    for (service, id, failures) in [
        ("a", "b:c", &small),
        ("a:b", "c", &small),
        ("a", "d:part1", &small),
        ("a", "d", &large),
    ] {
        let records = batch(failures.clone()).records;
        let request = PublishRequest {
            records,
            service: service.into(),
            id: id.into(),
            ..Default::default()
        };
        for duplicate in [false, true] {
            let response = gateway.grpc().publish(request.clone()).await.unwrap().into_inner();
            assert_eq!(response.duplicate, duplicate, "{service} {id}");
        }
    }
    gateway.metric_reaches("faultgate_failures_total", 153.0).await;
}

#[tokio::test]
async fn a_dismissal_on_any_replica_ends_a_condition_for_everyone() {
    let (nats, owner) = stack().await;
    let other = Gateway::on(&nats).start().await;
    let mut feeds = [owner.feed().await, other.feed().await];
    nats.send([block("acme")]).await;
    let request = DismissConditionRequest {
        id: feeds[1].until_counted(1).await.latest().id,
        ..Default::default()
    };
    other.grpc().dismiss_condition(request.clone()).await.unwrap();
    for feed in &mut feeds {
        assert_eq!(
            feed.until_told("dismissed A UNPAID @acme").await.status.level(),
            StatusLevel::Ok
        );
    }
    assert_eq!(
        owner.grpc().dismiss_condition(request).await.unwrap_err().code(),
        Code::NotFound
    );
}

#[tokio::test]
async fn each_operation_has_a_note_that_any_replica_lists_and_dismisses_alone() {
    let (nats, owner) = stack().await;
    let other = Gateway::on(&nats).start().await;
    let mut feed = owner.feed().await;
    let failure = |n: u8| Failure {
        correlation_id: format!("m{n}"),
        user_message: format!("Message {n} failed"),
        ..mistake("acme")
    };
    nats.send((0..15).map(failure)).await;
    let condition = feed.until_counted(15).await.latest();
    assert_eq!(condition.operations.len(), 15);

    let path = format!("/v1/conditions/{}/dismiss", condition.id);
    assert_eq!(other.post(&path, r#"{"correlationIds": ["m0"]}"#).await.0, 200);
    let left = feed.until_told("changed C TYPO @acme").await.latest().operations;
    assert_eq!(left, condition.operations[1..]);
    let (_, listing) = other.get("/v1/conditions?include_recent=true").await;
    let first = &listing["conditions"][0]["operations"][0];
    assert_eq!(first["userMessage"], "Message 1 failed", "{listing}");

    let rest = DismissConditionRequest {
        id: condition.id,
        correlation_ids: left.into_iter().map(|note| note.correlation_id).collect(),
        ..Default::default()
    };
    other.grpc().dismiss_condition(rest.clone()).await.unwrap();
    feed.until_told("dismissed C TYPO @acme").await;

    nats.send([block("acme")]).await;
    let id = feed.until_counted(16).await.latest().id;
    let refusal = owner
        .grpc()
        .dismiss_condition(DismissConditionRequest { id, ..rest })
        .await;
    assert_eq!(refusal.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn an_action_reaches_the_producer_and_the_feed_but_no_retry_of_tier_a() {
    let (nats, gateway) = stack().await;
    let (mut feed, mut producer) = (
        gateway.feed().await,
        nats.subscribe("faultgate.default.actions.api").await,
    );
    let retry = |id| RelayActionRequest {
        id,
        action_id: "retry".into(),
        correlation_ids: vec!["job7".into()],
        ..Default::default()
    };
    nats.send([block("acme")]).await;
    let refusal = gateway
        .grpc()
        .relay_action(retry(feed.until_counted(1).await.latest().id))
        .await
        .unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);

    nats.send([mistake("acme/chat")]).await;
    let request = retry(feed.until_counted(2).await.latest().id);
    let action = gateway
        .grpc()
        .relay_action(request)
        .await
        .unwrap()
        .into_inner()
        .action
        .unwrap();
    assert_eq!(
        (action.kind(), &*action.scope, &*action.correlation_ids[0]),
        (ActionKind::Retry, "acme/chat", "job7")
    );
    let message = within("the action", producer.next()).await.unwrap();
    assert_eq!(RelayedAction::decode(message.payload).unwrap(), action);
    let actions = |feed: &Feed| {
        feed.updates
            .iter()
            .flat_map(|update| update.actions.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        actions(feed.until("the action", |feed| !actions(feed).is_empty()).await),
        [action]
    );
}

#[tokio::test]
async fn a_long_page_has_each_condition_once_and_in_order() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let scopes: Vec<_> = (0..600).map(|tenant| format!("t{tenant}")).collect();
    gateway.send(scopes.iter().map(|scope| block(scope))).await;
    feed.until_counted(600).await;
    let listed: Vec<_> = gateway
        .conditions()
        .await
        .into_iter()
        .map(|condition| condition.scope)
        .collect();
    assert_eq!(listed, scopes);
}

#[tokio::test]
async fn pages_list_each_condition_once_even_if_the_next_one_ends() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    gateway
        .send((0..6).map(|n| block(&n.to_string())).chain([mistake("recent")]))
        .await;
    feed.until_counted(7).await;
    let page = async |page_token: &str, include_recent| {
        let page_token = page_token.into();
        let request = ListConditionsRequest {
            page_size: 3,
            page_token,
            include_recent,
            ..Default::default()
        };
        let page = gateway.grpc().list_conditions(request).await.unwrap().into_inner();
        assert_eq!(page.status.unwrap().level(), StatusLevel::Blocked);
        (
            page.conditions
                .into_iter()
                .map(|condition| condition.scope)
                .collect::<Vec<_>>()
                .join(" "),
            page.next_page_token,
        )
    };
    let (first, token) = page("", false).await;
    assert_eq!(first, "0 1 2");
    gateway.send([outcome(OutcomeKind::Recovered, "3")]).await;
    feed.until_told("recovered A UNPAID @3").await;
    assert_eq!(page(&token, false).await, ("4 5".into(), String::new()));
    assert_eq!(page(&token, true).await, ("4 5 recent".into(), String::new()));
}

#[tokio::test]
async fn lanes_keep_apart_and_a_call_must_name_one() {
    let nats = Nats::start().await;
    let gateway = Gateway::on(&nats)
        .flags(&["--lane", "default", "--lane", "batch"])
        .start()
        .await;
    let mut feed = gateway
        .feed_of(SubscribeRequest {
            lane: "default".into(),
            ..everything()
        })
        .await;
    nats.send([block("acme")]).await;
    feed.until_counted(1).await;
    let list = async |lane: &str| {
        let request = ListConditionsRequest {
            lane: lane.into(),
            ..Default::default()
        };
        let listed = gateway.grpc().list_conditions(request).await;
        listed
            .map(|page| page.into_inner().conditions.len())
            .map_err(|status| status.code())
    };
    let answers = [
        list("default").await,
        list("batch").await,
        list("").await,
        list("nope").await,
    ];
    assert_eq!(answers, [Ok(1), Ok(0), Err(Code::InvalidArgument), Err(Code::NotFound)]);
}

#[tokio::test]
async fn health_and_reflection_name_the_service() {
    let gateway = Gateway::in_memory().start().await;
    let mut health = HealthClient::new(gateway.channel.clone());
    for service in ["", SERVICE] {
        eventually("SERVING", async || {
            let answer = health
                .check(HealthCheckRequest {
                    service: service.into(),
                })
                .await;
            answer.is_ok_and(|answer| answer.get_ref().status() == ServingStatus::Serving)
        })
        .await;
    }

    let questions = [
        MessageRequest::ListServices(String::new()),
        MessageRequest::FileContainingSymbol(SERVICE.into()),
    ];
    let questions = questions.map(|ask| ServerReflectionRequest {
        message_request: Some(ask),
        ..Default::default()
    });
    let mut reflection = ServerReflectionClient::new(gateway.channel.clone());
    let answers = reflection
        .server_reflection_info(stream::iter(questions))
        .await
        .unwrap()
        .into_inner();
    let answers = answers
        .map(|answer| answer.unwrap().message_response.unwrap())
        .collect::<Vec<_>>();
    match &within("reflection", answers).await[..] {
        [
            MessageResponse::ListServicesResponse(list),
            MessageResponse::FileDescriptorResponse(files),
        ] => {
            assert!(list.service.iter().any(|service| service.name == SERVICE));
            assert!(String::from_utf8_lossy(&files.file_descriptor_proto.concat()).contains("RelayAction"));
        }
        other => panic!("unexpected {other:?}"),
    }
}
