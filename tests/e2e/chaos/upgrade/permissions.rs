//! Finding older replicas takes a NATS permission that the previous release did not ask for.

use super::*;

const ROLES: [&str; 3] = ["GATEWAY", "FOLLOWER", "PRODUCER"];
const UNLISTED: &str = "since its readers cannot be listed";

/// A server with an `admin`, and with users such as `OLD_GATEWAY` who have the permissions that each release prints.
async fn guarded_nats() -> GuardedNats {
    let mut permissions = String::new();
    let mut users = vec!["{ user: admin, password: pw }".to_owned()];
    for (release, program) in [("OLD", old_program()), ("NEW", Gateway::program())] {
        let mut printed = run_program(&program, "check --print permissions", &[], b"")
            .await
            .output();
        for role in ROLES {
            printed = printed.replace(&format!("FAULTGATE_{role}"), &format!("{release}_{role}"));
            users.push(format!(
                "{{ user: {release}_{role}, password: pw, permissions: ${release}_{role} }}"
            ));
        }
        permissions.push_str(&printed);
    }
    let users = users.join(", ");
    GuardedNats::start(&format!(
        "jetstream {{}}\n{permissions}\nauthorization {{ users: [{users}] }}"
    ))
    .await
}

#[tokio::test]
async fn the_old_permissions_keep_the_old_format_and_the_new_ones_raise_it() {
    let nats = guarded_nats().await;
    let start = async |program: OsString, user: &str| {
        let url = format!("nats://{user}:pw@{}", nats.address);
        Gateway::of(&program, &["--nats", &url])
            .env(UPGRADE_AFTER, "1s")
            .start()
            .await
    };
    start(old_program(), "admin").await.process.terminate().await;

    let mut gateway = start(Gateway::program(), "OLD_GATEWAY").await;
    let warning = gateway.process.logged(UNLISTED).await;
    assert!(
        warning.contains("CONSUMER.LIST") && warning.contains("--print permissions"),
        "{warning}"
    );
    eventually("three refusals", async || {
        nats.process.times_logged("Publish Violation") >= 3
    })
    .await;
    let mut feed = gateway.feed().await;
    gateway.send([block("acme")]).await;
    feed.until_counted(1).await;
    assert_eq!(gateway.process.times_logged("CONSUMER.LIST"), 1);
    assert_eq!(gateway.process.times_logged(RAISED), 0);
    gateway.process.terminate().await;

    start(Gateway::program(), "NEW_GATEWAY")
        .await
        .process
        .logged(RAISED)
        .await;
}
