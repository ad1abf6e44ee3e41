use faultgate_proto::Named;
use faultgate_proto::v1::{ActionKind, Failure, Tier};

use super::{configured, tier};
use crate::model::settings::Rules;
use crate::triage::classify::rules::{DOUBT, RULES};
use crate::triage::{Evidence, Triage, TriageSettings, catalog, tier::derive};

fn completed(triage: &Triage, service: &str, code: &str) -> Failure {
    let verdict = triage.judge(
        service,
        &Evidence {
            code,
            ..Evidence::default()
        },
    );
    let mut sample = Failure {
        service: service.into(),
        code: code.into(),
        category: verdict.category.into(),
        severity: verdict.severity.into(),
        retryable: Some(verdict.retryable),
        ..Failure::default()
    };
    triage.complete(&mut sample);
    sample
}

fn offered(code: &str) -> Vec<ActionKind> {
    completed(&configured(""), "", code)
        .actions
        .iter()
        .map(|action| action.kind())
        .collect()
}

#[test]
fn the_manual_lists_exactly_the_catalog() {
    let triage = configured("");
    let rows = catalog::built_in().unwrap().into_iter().map(|settings| {
        let (code, entry) = (&settings.code, triage.entry("", &settings.code).unwrap());
        let verdict = triage.judge(
            "",
            &Evidence {
                code,
                ..Evidence::default()
            },
        );
        assert!(entry.kind().is_whole() && !entry.user_message.is_empty(), "{code}");
        assert!(!entry.retry_advice.is_empty() && !entry.actions.is_empty(), "{code}");
        let kind = format!(
            "{} | {} | {}",
            verdict.category.name(),
            verdict.severity.name(),
            tier(&verdict)
        );
        format!("| `{code}` | {kind} | {} | {} |", entry.title, entry.cause)
    });
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/codes.md")).unwrap();
    let table = manual.lines().skip_while(|line| !line.starts_with("| Code |")).skip(2);
    assert_eq!(
        table.take_while(|line| !line.is_empty()).collect::<Vec<_>>(),
        rows.collect::<Vec<_>>()
    );
}

#[test]
fn the_manual_s_examples_load() {
    for page in ["codes", "classification"] {
        let text = std::fs::read_to_string(format!("{}/../../docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for example in text.split("```toml").skip(1) {
            configured(example.split_once("```").unwrap().0);
        }
    }
}

#[test]
fn every_rule_leads_to_a_code_and_knows_whether_it_blocks() {
    let triage = configured("");
    for rule in RULES.rules.iter().filter(|rule| rule.code != DOUBT) {
        assert!(triage.entry("", rule.code).is_some(), "{}", rule.code);
        let verdict = triage.judge(
            "",
            &Evidence {
                code: rule.code,
                ..Evidence::default()
            },
        );
        let strict = Rules {
            high_blocks: true,
            ..Rules::default()
        };
        assert_eq!(
            rule.blocks,
            derive(&verdict, false, &strict) == Tier::A,
            "{}",
            rule.code
        );
    }
}

#[test]
fn codes_offer_what_helps() {
    use ActionKind::*;
    assert_eq!(offered("PAYMENT_REQUIRED"), [UpgradePlan, ContactSupport]);
    assert_eq!(offered("PROVIDER_AUTH_FAILED"), [Reauth, PickModel, ContactSupport]);
    assert_eq!(offered("CANCELLED"), [Dismiss]);
    assert_eq!(offered("CONTEXT_TOO_LONG"), [Edit, NewSession]);
    assert_eq!(offered("RATE_LIMIT_EXCEEDED"), offered("RATE_LIMITED"));
}

#[test]
fn a_code_outside_the_catalog_gets_words_and_actions() {
    let sample = completed(&configured(""), "", "LEDGER_UNBALANCED");
    assert_eq!(sample.title, "Ledger unbalanced");
    assert!(!sample.user_message.is_empty());
    assert_eq!(sample.actions[0].label, "View details");
}

const CONFIG: &str = r#"
    [[codes]]
    code = "quota_exhausted"
    service = "chat"
    title = "Out of messages"
    links = { upgrade_plan = "https://example.com/chat" }

    [[codes]]
    code = "QUOTA_EXHAUSTED"
    severity = "High"
    actions = [{ kind = "upgrade_plan" }, { kind = "contact_support", label = "Ask us" }]

    [[codes]]
    code = "*"
    links = { contact_support = "https://example.com/help" }

    [[matches]]
    pattern = "seats? left"
    code = "QUOTA_EXHAUSTED"
"#;

#[test]
fn a_service_s_entry_is_laid_over_the_user_s_and_that_over_ours() {
    let triage = configured(CONFIG);
    let (chat, other) = (
        completed(&triage, "chat", "QUOTA_EXHAUSTED"),
        completed(&triage, "mail", "QUOTA_EXHAUSTED"),
    );
    assert_eq!((&*chat.title, &*other.title), ("Out of messages", "Quota used up"));
    assert_eq!(
        (chat.severity().name(), chat.category().name()),
        ("high".into(), "usage".into())
    );
    assert_eq!(
        (&*chat.actions[0].url, &*other.actions[0].url),
        ("https://example.com/chat", "")
    );
    assert_eq!(
        (&*chat.actions[1].label, &*chat.actions[1].url),
        ("Ask us", "https://example.com/help")
    );
}

#[test]
fn settings_survive_being_written_out() {
    let settings: TriageSettings = toml::from_str(CONFIG).unwrap();
    assert_eq!(
        toml::from_str::<TriageSettings>(&toml::to_string(&settings).unwrap()).unwrap(),
        settings
    );
}

#[test]
fn a_wrong_value_is_refused_with_its_line() {
    for (config, cause) in [
        ("[[codes]]\ncode = 'X'\ncategory = 'netwrk'", "not one of network"),
        ("[[codes]]\ncode = 'X'\nlinks = { retry = 'javascript:x' }", "http://"),
        ("[[codes]]\ncode = 'X'\ntitel = 'x'", "unknown field"),
        ("[[matches]]\ncode = 'X'\npattern = '('", "unclosed group"),
        ("[redaction]\nenabled = true\ndisable = ['mail']", "`email`"),
    ] {
        let error = toml::from_str::<TriageSettings>(config).unwrap_err().to_string();
        assert!(error.contains("line 3") && error.contains(cause), "{error}");
    }
}

#[test]
fn an_entry_that_cannot_work_is_refused() {
    for (config, cause) in [
        ("[[matches]]\ncode = 'CONFLICT'", "matches, entry 1: give one of"),
        ("[[matches]]\ncode = 'CONFLCT'\ncontains = 'x'", "CONFLCT is unknown"),
        ("[[codes]]\ncode = '*'\ntitle = 'x'", "only `service` and `links`"),
        ("[[redaction.rules]]\nname = 'a b'\npattern = 'x'", "redaction.rules"),
    ] {
        let error = Triage::new(&toml::from_str(config).unwrap()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
