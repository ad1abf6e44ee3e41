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
        run(&format!("status --gateway {url} --ca-file {ca} --cert-file {cert} --key-file {key}"), &[], b"").await
    };
    let (old_client, new_client) = (old.write(&files, "old"), new.write(&files, "new"));

    status(&old_client, &old_client).await.output();
    status(&new_client, &old_client).await.refused("Check --ca-file");
    assert!(!status(&old_client, &new_client).await.ok, "a certificate from another CA");
    assert!(!run(&format!("status --gateway {url} --ca-file {ca}"), &[], b"").await.ok, "no certificate");
    assert!(gateway.http.get(format!("{}/v1/gateway", gateway.api)).send().await.is_err(), "no TLS");

    new.write(&files, "server");
    eventually("the new certificates", async || status(&new_client, &new_client).await.ok).await;
    assert!(!status(&new_client, &old_client).await.ok);
}
