//! TLS on the API.

use super::*;

#[tokio::test]
async fn the_api_takes_tls_and_client_certificates_and_follows_their_rotation() {
    let files = Files::new();
    let (old, new) = (Pki::new(), Pki::new());
    let [ca, cert, key] = old.write(&files, "server");
    let config = format!("tls = {{ cert_file = {cert:?}, key_file = {key:?}, client_ca_file = {ca:?} }}");
    let gateway = Gateway::in_memory().config(&config).start().await;
    let url = gateway.api.replace("http:", "https:");
    let status = async |[ca, ..]: &[String; 3], [_, cert, key]: &[String; 3]| {
        run(
            &format!("status --gateway {url} --ca-file {ca} --cert-file {cert} --key-file {key}"),
            &[],
            b"",
        )
        .await
    };
    let (old_client, new_client) = (old.write(&files, "old"), new.write(&files, "new"));

    status(&old_client, &old_client).await.output();
    status(&new_client, &old_client).await.refused("Check --ca-file");
    assert!(
        !status(&old_client, &new_client).await.ok,
        "a certificate from another CA"
    );
    assert!(
        !run(&format!("status --gateway {url} --ca-file {ca}"), &[], b"")
            .await
            .ok,
        "no certificate"
    );
    assert!(
        gateway
            .http
            .get(format!("{}/v1/gateway", gateway.api))
            .send()
            .await
            .is_err(),
        "no TLS"
    );

    new.write(&files, "server");
    eventually("the new certificates", async || {
        status(&new_client, &new_client).await.ok
    })
    .await;
    assert!(!status(&new_client, &old_client).await.ok);
}

#[tokio::test]
async fn an_output_speaks_only_to_a_receiver_whose_certificate_it_trusts() {
    let files = Files::new();
    let ([ca, cert, key], [other, ..]) = (Pki::new().write(&files, "server"), Pki::new().write(&files, "other"));
    // Another gateway is a server with TLS. It takes no alerts, so its 404 shows that a request got through.
    let server = Gateway::in_memory().config(&format!("tls = {{ cert_file = {cert:?}, key_file = {key:?} }}"));
    let server = server.start().await;
    for (ca, cause) in [(ca, "it answers 404"), (other, "its certificate is not trusted")] {
        let config = format!(
            "alertmanager = {{ url = {:?}, ca_file = {ca:?} }}",
            server.api.replace("http:", "https:")
        );
        let failure = Gateway::in_memory()
            .config(&config)
            .start()
            .await
            .process
            .logged("a request failed")
            .await;
        assert!(failure.contains(cause), "{failure}");
    }
}
