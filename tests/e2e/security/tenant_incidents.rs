//! Tenants that share an incident see nothing of each other in it.

use super::*;

fn failing(word: &str, scope: &str) -> Failure {
    Failure {
        message: format!("{word}-message"),
        attributes: [("service.instance.id".into(), format!("{word}-pod"))].into(),
        dependency: "shared-db".into(),
        ..outage(scope)
    }
}

async fn get(gateway: &Gateway, token: &str, id: &str) -> Result<GetIncidentResponse, tonic::Status> {
    let request = GetIncidentRequest {
        id: id.into(),
        ..Default::default()
    };
    Ok(gateway.grpc().get_incident(with(token, request)).await?.into_inner())
}

async fn dismiss(gateway: &Gateway, token: &str, id: &str) -> Result<u32, tonic::Code> {
    let request = DismissIncidentRequest {
        id: id.into(),
        ..Default::default()
    };
    let answer = gateway.grpc().dismiss_incident(with(token, request)).await;
    answer
        .map(|answer| answer.into_inner().conditions)
        .map_err(|status| status.code())
}

#[tokio::test]
async fn a_tenant_sees_and_dismisses_only_its_own_part() {
    let (gateway, _files) = closed("").await;
    let acme = tenant("acme");
    let asking = SubscribeRequest {
        incidents: true,
        ..everything()
    };
    let mut feed = gateway
        .grpc()
        .subscribe(with(&acme, asking))
        .await
        .unwrap()
        .into_inner();
    within("a snapshot", feed.message()).await.unwrap();
    let rival = open(&gateway, failing("rival", "acme2")).await;
    let own = open(&gateway, failing("own", "acme/chat7")).await;
    let id = &own.incident_id;
    assert_eq!(*id, rival.incident_id);

    let view = get(&gateway, &acme, id).await.unwrap().incident.unwrap();
    assert_eq!((view.total, view.standing, view.started_at), (1, 1, own.first_seen));
    assert_eq!(dismiss(&gateway, &acme, id).await, Ok(1));
    assert_eq!(dismiss(&gateway, &acme, id).await, Ok(0));
    let whole = get(&gateway, &operator(), id).await.unwrap().incident.unwrap();
    assert_eq!((whole.total, whole.standing, whole.ended_at), (2, 1, None));

    let mut text = String::new();
    within("the end of its view", async {
        while !text.contains(r#""incidents":[{"kind":"NOTICE_KIND_ENDED""#) {
            text += &serde_json::to_string(&feed.message().await.unwrap()).unwrap();
        }
    })
    .await;
    let listing = with(&acme, ListIncidentsRequest::default());
    let listed = gateway.grpc().list_incidents(listing).await.unwrap().into_inner();
    assert_eq!(listed.incidents[0].end_reason(), EndReason::Dismissed);
    let explaining = ExplainRequest {
        subject: Some(explain_request::Subject::Id(own.id)),
        ..Default::default()
    };
    let report = gateway.grpc().explain(with(&acme, explaining.clone())).await.unwrap();
    text += &json!([
        json!(listed),
        json!(get(&gateway, &acme, id).await.unwrap()),
        json!(report.into_inner())
    ])
    .to_string();
    for hidden in [
        "rival",
        "acme2",
        &rival.id,
        "shared-db",
        "-message",
        "-pod",
        r#""total":"2""#,
    ] {
        assert!(!text.contains(hidden), "{hidden} in {text}");
    }

    // To anybody else, the incident and its ended condition are as those that never were.
    let unknown = "0123456789abcdef";
    for stranger in [
        tenant("beta"),
        token(json!({"can": ["subscribe", "act"], "services": ["mail"]})),
    ] {
        let hidden = get(&gateway, &stranger, id).await.unwrap_err();
        let missing = get(&gateway, &stranger, unknown).await.unwrap_err();
        assert_eq!(hidden.code(), tonic::Code::NotFound);
        assert_eq!(hidden.message().replace(id, unknown), missing.message());
        assert_eq!(dismiss(&gateway, &stranger, id).await, Err(tonic::Code::NotFound));
        let refused = gateway.grpc().explain(with(&stranger, explaining.clone())).await;
        assert_eq!(refused.unwrap_err().code(), tonic::Code::NotFound);
    }

    open(&gateway, failing("wide", "")).await;
    assert_eq!(dismiss(&gateway, &acme, id).await, Err(tonic::Code::PermissionDenied));
    assert_eq!(dismiss(&gateway, &operator(), id).await, Ok(2));
}
