//! Kinds of token, and how long they last.

use ring::{rand::SystemRandom, signature};
use tonic::Code;

use super::*;

#[tokio::test]
async fn a_doubtful_jwt_grants_nothing() {
    let (gateway, _files) = closed("").await;
    let fine = claims(json!({"can": ["subscribe"]}), 3600);
    list(&gateway, &hs256(SECRET, &fine)).await.unwrap();
    let changed = |key: &str, value: Value| {
        let mut claims = fine.clone();
        claims[key] = value;
        hs256(SECRET, &claims)
    };
    let doubtful = [
        sign(&json!({"alg": "none"}), &fine, |_| Vec::new()),
        hs256(SECRET, &json!({"faultgate": fine["faultgate"]})),
        hs256(SECRET, &json!({"exp": fine["exp"]})),
        changed("exp", json!("9999999999")),
        changed("nbf", fine["exp"].clone()),
        changed("aud", json!("another-product")),
        token(json!({"can": ["subscribe"], "scopes": "acme"})),
        token(json!({"can": ["subscribe"], "scope": ""})),
        token(json!({"can": ["subscribe"], "scope": "acme/"})),
        token(json!({"can": ["subscribe"], "scope": null})),
        token(json!({"can": ["subscribe"], "services": []})),
    ];
    for (row, token) in doubtful.iter().enumerate() {
        assert_eq!(
            list(&gateway, token).await.map_err(|status| status.code()),
            Err(Code::Unauthenticated),
            "row {row}"
        );
    }
}

#[tokio::test]
async fn a_public_key_takes_only_its_own_algorithm() {
    let (files, random) = (Files::new(), SystemRandom::new());
    let fine = claims(json!({"can": ["subscribe"]}), 3600);
    for (name, algorithm) in [
        ("ES256", &rcgen::PKCS_ECDSA_P256_SHA256),
        ("EdDSA", &rcgen::PKCS_ED25519),
    ] {
        let pair = rcgen::KeyPair::generate_for(algorithm).unwrap();
        let (der, public) = (pair.serialize_der(), pair.public_key_pem());
        let token = sign(&json!({"alg": name}), &fine, |message| match name {
            "EdDSA" => signature::Ed25519KeyPair::from_pkcs8(&der)
                .unwrap()
                .sign(message)
                .as_ref()
                .into(),
            _ => {
                let key =
                    signature::EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, &der, &random);
                key.unwrap().sign(&random, message).unwrap().as_ref().into()
            }
        });
        let key = files.write("public.pem", &public);
        run("check --offline", &[("FAULTGATE_AUTH_JWT_KEY_FILE", &key)], b"")
            .await
            .refused("set auth.jwt_algorithm");

        let gateway = Gateway::in_memory().config(&format!(
            "auth = {{ jwt_key_file = {key:?}, jwt_algorithm = {name:?} }}"
        ));
        let gateway = gateway.start().await;
        list(&gateway, &token).await.unwrap();
        for forged in [
            hs256(public.trim(), &fine),
            sign(&json!({"alg": name}), &fine, |_| vec![1; 64]),
        ] {
            assert_eq!(list(&gateway, &forged).await.unwrap_err().code(), Code::Unauthenticated);
        }
    }
}

/// ring cannot make RSA keys, so openssl signed this token, which lasts until 2100. The private key is not kept.
#[tokio::test]
async fn an_rsa_key_takes_its_token_and_no_altered_one() {
    let (files, token) = (Files::new(), include_str!("../../fixtures/rs256-token.txt").trim());
    let key = files.write("public.pem", include_str!("../../fixtures/rs256-public.pem"));
    let config = format!("auth = {{ jwt_key_file = {key:?}, jwt_algorithm = 'RS256' }}");
    let gateway = Gateway::in_memory().config(&config).start().await;
    list(&gateway, token).await.unwrap();

    let other = sign(
        &json!({"alg": "RS256"}),
        &claims(json!({"can": ["subscribe"]}), 3600),
        |_| Vec::new(),
    );
    let altered = other + token.rsplit('.').next().unwrap();
    assert_eq!(
        list(&gateway, &altered).await.unwrap_err().code(),
        Code::Unauthenticated
    );
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires() {
    let (gateway, _files) = closed("").await;
    let brief = hs256(SECRET, &claims(json!({"can": ["subscribe"]}), 4));
    let stream = gateway
        .grpc()
        .subscribe(with(&brief, everything()))
        .await
        .unwrap()
        .into_inner();
    let mut events = Events::open(&gateway, &format!("?access_token={brief}"), None).await;
    assert_eq!(events.next().await.unwrap().0, "snapshot");

    let end = end_of(stream).await;
    assert_eq!(
        (end.code(), end.message()),
        (Code::Unauthenticated, "the token has expired; get a new one")
    );
    assert!(events.next().await.is_none());
    assert_eq!(
        gateway
            .get(&format!("/v1/conditions?access_token={}", operator()))
            .await
            .0,
        401
    );
}

#[tokio::test]
async fn a_stream_ends_when_its_token_is_removed_and_others_go_on() {
    let files = Files::new();
    let mint = async || {
        run("token --static --can subscribe,publish --scope acme", &[], b"")
            .await
            .output()
    };
    let entries = [mint().await, mint().await];
    let [removed, kept] = [0, 1].map(|at| entries[at].split('"').nth(1).unwrap());
    let gateway = Gateway::in_memory()
        .env("FAULTGATE_AUTH_TOKENS_FILE", &files.write("tokens", entries.concat()))
        .start()
        .await;
    let stream = gateway
        .grpc()
        .subscribe(with(removed, everything()))
        .await
        .unwrap()
        .into_inner();
    let mut other = Events::open(&gateway, &format!("?access_token={kept}"), None).await;
    other.next().await.unwrap();

    files.write("tokens", &entries[1]);
    assert_eq!(end_of(stream).await.code(), Code::Unauthenticated);
    gateway
        .grpc()
        .publish(with(kept, publishing([block("")])))
        .await
        .unwrap();
    assert_eq!(other.update().await.0, ["opened A UNPAID @acme x1"]);
    assert!(!gateway.process.transcript().contains(kept));
}

#[tokio::test]
async fn the_commands_mint_and_carry_a_token() {
    let (gateway, files) = closed("").await;
    let minted = run(
        &format!("token --jwt-key-file {} --can publish", files.write("copy", SECRET)),
        &[],
        b"",
    )
    .await
    .output();
    let at = ("FAULTGATE_GATEWAY", gateway.api.as_str());
    run("send oops", &[at], b"").await.refused("needs a token");
    run("send oops", &[at, ("FAULTGATE_TOKEN", &minted)], b"")
        .await
        .output();
    run(
        &format!("tail --token-file {}", files.write("token", &minted)),
        &[at],
        b"",
    )
    .await
    .refused("right to subscribe");
}

#[tokio::test]
async fn beyond_loopback_it_takes_authentication_or_a_plain_word() {
    let exposed = "--bus memory --listen 0.0.0.0:0";
    run(&format!("serve {exposed}"), &[], b"")
        .await
        .refused("auth.open = true");
    run(&format!("check {exposed}"), &[("FAULTGATE_AUTH_OPEN", "true")], b"")
        .await
        .output();
}

#[tokio::test]
async fn the_rust_client_carries_a_token() {
    let (gateway, _files) = closed("").await;
    let reporter = |token: &str| {
        let gateway = faultgate_client::Gateway::new(&gateway.api)
            .unwrap()
            .token(token)
            .unwrap();
        faultgate_client::Reporter::builder("api").grpc(gateway).unwrap()
    };
    let (refused, allowed) = (reporter("not-a-token"), reporter(&tenant("acme")));
    refused.error(&std::io::Error::other("from a stranger"));
    allowed.error(&std::io::Error::other("from a tenant"));
    allowed.flush(std::time::Duration::from_secs(60)).await.unwrap();
    refused.flush(std::time::Duration::from_millis(300)).await.unwrap_err();
    eventually("the failure", async || {
        !list(&gateway, &operator()).await.unwrap().is_empty()
    })
    .await;
    let scopes: Vec<_> = list(&gateway, &operator())
        .await
        .unwrap()
        .into_iter()
        .map(|one| one.scope)
        .collect();
    assert_eq!(scopes, ["acme"]);
}
