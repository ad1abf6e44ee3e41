use std::borrow::Cow;

use faultgate_proto::v1::Category;

use super::{configured, said};
use crate::triage::{Evidence, Triage};

/// The dependency of a typed network failure with this message.
fn found(triage: &Triage, message: &str) -> String {
    let evidence = Evidence {
        code: "NETWORK_ERROR",
        ..said(message)
    };
    triage
        .dependency_of(&evidence, &triage.judge("", &evidence))
        .into_owned()
}

/// Each line of `cases` is a name, ` <= ` and a text. `-` is no name.
fn assert_names(cases: &str, name_of: impl Fn(&str) -> String) {
    let mut wrong = Vec::new();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (wanted, text) = line.split_once(" <= ").unwrap();
        let got = name_of(&text.replace('⏎', "\n").replace('␛', "\x1b"));
        if got != wanted.trim_start_matches('-') {
            wrong.push(format!("got {got:?} for {line}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_host_that_was_called_is_found_in_the_text() {
    let triage = configured("");
    assert_names(include_str!("hosts.txt"), |text| {
        let name = found(&triage, text);
        assert_eq!(triage.dependency_name(&name), name, "{text}");
        name
    });
}

#[test]
fn a_given_name_is_tidied_once_and_for_all() {
    let cases = "
stripe <=  Stripe 
orders-db:5432 <= postgres://app:hunter2@Orders-DB:5432/orders?sslmode=require
orders-db:5432 <= jdbc:postgresql://orders-db/orders
orders-db:5432 <= postgres://app:hun/t#er?2@orders-db:5432/orders
orders-db:5432 <= app:hunter2==@orders-db:5432
api.openai.com <= HTTPS://API.OpenAI.com:443/v1/chat?key=abc
api.openai.com <= api.openai.com:443
api.example.com <= api.example.com./users/ada@example.org
api.example.com:8443 <= https://token@api.example.com:8443
10.0.0.9 <= https://10.0.0.9:443/
10.0.0.9:443 <= 10.0.0.9:443
cart.shop:7070 <= cart.shop.svc.cluster.local:7070
[2001:db8::1]:6379 <= redis://[2001:DB8:0:0::1]
[::1] <= ::1
postgresql/orders <= postgresql/Orders
redis/0 <= redis/0
microsoft.sql_server/orders <= microsoft.sql_server/Orders
oracle.com <= oracle.com/orders
docker.sock <= unix:///var/run/docker.sock
card issuer <= Card Issuer
zahlungsdienst-ü <= ␛[1mZahlungsdienst-Ü␛[0m
host=db password=[redacted:key_value] <= host=db password=hunter2
[redacted:api_key] <= AKIAIOSFODNN7EXAMPLE
_ <= ://
- <=  ";
    let triage = configured("");
    assert_names(cases, |given| {
        let name = triage.dependency_name(given).into_owned();
        assert_eq!(triage.dependency_name(&name), name, "{given}");
        name
    });
    let [one, two] = [1, 2].map(|last| {
        triage
            .dependency_name(&format!("{}{last}", "é".repeat(200)))
            .into_owned()
    });
    assert!(one != two && one.len() <= 128);
}

#[test]
fn any_text_gives_a_short_stable_name_without_the_password() {
    let pieces = [
        "://",
        "https",
        "postgres",
        ":",
        "::",
        "/",
        "@",
        ".",
        "=",
        " ",
        "[",
        "]",
        "(",
        ")",
        "'",
        "\"",
        "\\",
        "\n",
        "é",
        "İ",
        "\x1b[0m",
        "db",
        "DB",
        "host",
        "port",
        "to ",
        "connect ",
        "10.0.0.1",
        "443",
        "0",
        "1",
        ".com",
        "->",
        "?",
        ",",
        "+",
        ".svc.cluster.local",
        " password=hunter2 ",
        " redis://u:hunter2@",
    ];
    let triage = configured("");
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..5000 {
        let text: String = (0..random.usize(1..14))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        for name in [triage.dependency_name(&text).into_owned(), found(&triage, &text)] {
            assert!(name.len() <= 128 && !name.contains(char::is_control), "{text:?}");
            assert!(!name.contains("hunter2"), "{text:?} gave {name:?}");
            assert_eq!(triage.dependency_name(&name), name, "{text:?}");
        }
    }
}

#[test]
fn only_a_failed_call_has_its_text_read_and_a_given_name_wins() {
    let triage = configured("");
    let of = |category, dependency| {
        let evidence = Evidence {
            code: "X",
            category,
            dependency,
            detail: "connect to db:5432",
            ..said("it failed")
        };
        triage
            .dependency_of(&evidence, &triage.judge("", &evidence))
            .into_owned()
    };
    for category in [Category::Network, Category::System, Category::Auth, Category::Usage] {
        assert_eq!([of(category, ""), of(category, "Orders")], ["db:5432", "orders"]);
    }
    for category in [
        Category::Application,
        Category::Context,
        Category::Model,
        Category::Generation,
    ] {
        assert_eq!([of(category, ""), of(category, "Orders")], ["", "orders"]);
    }
}

#[test]
fn a_name_that_the_text_spells_is_borrowed() {
    let triage = configured("");
    for text in [
        "request 7 to 10.0.3.7:8443 timed out",
        "GET https://api.example.com/v1 timed out",
    ] {
        let verdict = triage.judge("", &said(text));
        assert!(matches!(triage.dependency_of(&said(text), &verdict), Cow::Borrowed(name) if !name.is_empty()));
    }
}

#[test]
fn only_the_ends_of_a_long_text_are_read() {
    let triage = configured("");
    let filler = "and so on ".repeat(1000);
    assert_eq!(found(&triage, &format!("connect to db:5432 {filler}")), "db:5432");
    assert_eq!(found(&triage, &format!("{filler} connect to db:5432")), "db:5432");
    assert_eq!(found(&triage, &format!("{filler} connect to db:5432 {filler}")), "");
    for start in 2020..2050 {
        let name = found(&triage, &format!("{} connect to db:5432 {filler}", &filler[..start]));
        assert!(["db:5432", ""].contains(&&*name), "{name}");
    }
}

#[test]
fn a_host_that_the_user_redacts_is_no_name() {
    let triage = configured(r#"redaction.rules = [{ name = "address", pattern = 'vault at (?P<secret>\S+)' }]"#);
    assert_eq!(found(&triage, "no answer from vault at 10.0.0.5:8200"), "");
    assert_eq!(found(&triage, "no answer from cache at 10.0.0.6:6379"), "10.0.0.6:6379");
}

#[test]
fn the_config_names_given_and_found_hosts_alike() {
    let triage = configured(
        r#"dependencies = [
            { name = "Orders-DB", hosts = ["10.0.3.0/24:5432", "orders-*.shop.svc.cluster.local", "[fd00::]/8:5432"] },
            { name = "pods", hosts = ["10.0.0.0/16", "::1", "orders*"] },
            { name = "stripe", hosts = ["*.Stripe.com:443"] },
        ]"#,
    );
    for (host, name) in [
        ("10.0.3.7:5432", "orders-db"),
        ("10.0.3.7:6379", "pods"),
        ("10.1.3.7:5432", "10.1.3.7:5432"),
        ("orders-2.shop.svc.cluster.local:5432", "orders-db"),
        ("[fd00::7]:5432", "orders-db"),
        ("[::1]:9000", "pods"),
        ("https://api.stripe.com/v1", "stripe"),
        ("api.stripe.com:8443", "api.stripe.com:8443"),
        ("api.stripe.com.example.org", "api.stripe.com.example.org"),
    ] {
        assert_eq!(triage.dependency_name(host), name);
        assert_eq!(found(&triage, &format!("cannot connect to {host}")), name);
        assert_eq!(triage.dependency_name(name), name);
    }
}

#[test]
fn a_faulty_entry_is_refused_with_its_cause() {
    for (name, hosts, cause) in [
        ("", r#""db""#, "must start with a letter"),
        ("_other", r#""db""#, "must start with a letter"),
        ("https://db/x", r#""db""#, "write \"db\""),
        ("db", "", "`hosts` is empty"),
        ("db", r#""postgres://app:pw@db""#, "has a URL"),
        ("db", r#""db:99999""#, "the port of \"db:99999\""),
        ("db", r#""10.0.3.0/33""#, "\"10.0.3.0/33\" is not a range"),
        ("db", r#""db one""#, "\"db one\" is not a host"),
    ] {
        let config = format!("dependencies = [{{ name = {name:?}, hosts = [{hosts}] }}]");
        let error = Triage::new(&toml::from_str(&config).unwrap()).unwrap_err().to_string();
        assert!(
            error.starts_with("dependencies, entry 1: ") && error.contains(cause),
            "{error}"
        );
    }
}
