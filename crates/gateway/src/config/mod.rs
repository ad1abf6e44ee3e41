//! The settings of `faultgate serve`.

mod access;
mod layers;
pub(crate) mod outputs;
pub(crate) mod reload;
#[cfg(test)]
mod tests;

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

pub(crate) use access::{Api, Auth, Secret, Tls, is_set};
use async_nats::ServerAddr;
use faultgate_core::{
    explain::report::SuggestionSettings,
    model::{
        settings::{Limits, Rules},
        units::{Size, Span},
    },
    triage::{CodeSettings, MatchSettings, Policy, RedactionSettings, TriageSettings},
};
pub(crate) use layers::{Sources, read_file, read_toml};
use serde::{Deserialize, Serialize};

pub(crate) const OPS_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9477);

/// `docs/configuration.md` describes each key, and a test keeps it complete.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub bus: BusKind,
    pub lanes: Vec<LaneName>,
    pub follow: bool,
    pub listen: SocketAddr,
    pub ops_listen: SocketAddr,
    pub instance: String,
    pub api: Api,
    pub auth: Auth,
    pub tls: Tls,
    pub log: Log,
    pub nats: Nats,
    pub rules: Rules,
    pub limits: Limits,
    pub codes: Vec<CodeSettings>,
    pub matches: Vec<MatchSettings>,
    pub redaction: RedactionSettings,
    pub alertmanager: outputs::Alertmanager,
    pub webhooks: Vec<outputs::Webhook>,
    pub suggestions: Vec<SuggestionSettings>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bus: BusKind::Jetstream,
            lanes: vec![LaneName("default".into())],
            follow: false,
            listen: (Ipv4Addr::LOCALHOST, 7477).into(),
            ops_listen: OPS_LISTEN,
            instance: String::new(),
            api: Api::default(),
            auth: Auth::default(),
            tls: Tls::default(),
            log: Log::default(),
            nats: Nats::default(),
            rules: Rules::default(),
            limits: Limits::default(),
            codes: Vec::new(),
            matches: Vec::new(),
            redaction: RedactionSettings::default(),
            alertmanager: outputs::Alertmanager::default(),
            webhooks: Vec::new(),
            suggestions: Vec::new(),
        }
    }
}

impl Config {
    pub(crate) fn policy(&self) -> Result<Policy, String> {
        let Self {
            rules,
            limits,
            codes,
            matches,
            redaction,
            suggestions,
            ..
        } = self.clone();
        Policy::new(
            rules,
            limits,
            &TriageSettings {
                codes,
                matches,
                redaction,
                suggestions,
            },
        )
    }

    /// Whether `other` differs in more than its policy.
    fn needs_restart_for(&self, other: &Self) -> bool {
        let Self {
            rules,
            limits,
            codes,
            matches,
            redaction,
            suggestions,
            ..
        } = self.clone();
        *self
            != Self {
                rules,
                limits,
                codes,
                matches,
                redaction,
                suggestions,
                ..other.clone()
            }
    }

    /// What this replica calls itself.
    pub(crate) fn instance(&self) -> String {
        let host = || std::fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| std::env::var("HOSTNAME"));
        match self.instance.trim() {
            "" => host().map_or_else(|_| "faultgate".into(), |host| host.trim().into()),
            given => given.into(),
        }
    }

    /// The mistakes that no single key shows.
    fn mistakes(&self) -> Vec<String> {
        let Self {
            nats, limits, lanes, ..
        } = self;
        let journal_min = Size(
            limits
                .state_bytes
                .0
                .saturating_add(limits.history_bytes.0)
                .saturating_mul(4),
        );
        let checks = [
            (
                lanes.is_empty(),
                "lanes is empty; name at least one, such as \"default\"".into(),
            ),
            (
                lanes.iter().enumerate().any(|(at, lane)| lanes[..at].contains(lane)),
                "a lane is named twice; remove one".into(),
            ),
            (
                self.follow && self.bus != BusKind::Jetstream,
                "follow needs a journal that another gateway writes; use --bus jetstream or leave out --follow".into(),
            ),
            (
                self.listen == self.ops_listen && self.listen.port() != 0,
                format!(
                    "listen and ops_listen are both {}; give them different ports",
                    self.listen
                ),
            ),
            (
                !(1..=5).contains(&nats.replicas),
                "nats.replicas must be from 1 to 5".into(),
            ),
            (
                nats.inbox_prefix
                    .split('.')
                    .any(|token| token.is_empty() || token.contains([' ', '*', '>'])),
                "nats.inbox_prefix must be a subject without wildcards, such as \"_INBOX_faultgate\"".into(),
            ),
            (
                nats.journal_max_bytes < journal_min,
                format!(
                    "nats.journal_max_bytes must hold four times limits.state_bytes and limits.history_bytes; \
                     raise it to {journal_min}"
                ),
            ),
        ];
        let failed = checks
            .into_iter()
            .chain(self.access_checks())
            .filter_map(|(failed, message)| failed.then_some(message));
        failed
            .chain(nats.servers().err())
            .chain(self.policy().err())
            .chain(self.output_mistakes())
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BusKind {
    /// NATS with JetStream: nothing is lost, and any number of replicas
    Jetstream,
    /// Core NATS: at most once, one replica, state lost at exit
    Nats,
    /// No broker: the API is the only way in, state lost at exit
    Memory,
}

impl BusKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Jetstream => "jetstream",
            Self::Nats => "nats",
            Self::Memory => "memory",
        }
    }
}

/// Lower case only, since stream names are upper case and two lanes must not share one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct LaneName(pub String);

impl TryFrom<String> for LaneName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
        if !(1..=48).contains(&name.len()) || !name.chars().all(allowed) {
            return Err(format!(
                "{name:?} is no lane name; use 1 to 48 lower-case letters, digits, `-` and `_`"
            ));
        }
        Ok(Self(name))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Log {
    pub level: LogLevel,
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl From<LogLevel> for tracing::Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Error => Self::ERROR,
            LogLevel::Warn => Self::WARN,
            LogLevel::Info => Self::INFO,
            LogLevel::Debug => Self::DEBUG,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Nats {
    pub url: Secret,
    pub user: String,
    pub password: Secret,
    pub password_file: PathBuf,
    pub token: Secret,
    pub token_file: PathBuf,
    pub nkey_file: PathBuf,
    pub credentials_file: PathBuf,
    pub ca_file: PathBuf,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    pub tls_first: bool,
    pub inbox_prefix: String,
    pub replicas: usize,
    pub input_max_bytes: Size,
    pub input_max_age: Span,
    pub journal_max_bytes: Size,
    pub journal_upgrade_after: Span,
}

impl Default for Nats {
    fn default() -> Self {
        Self {
            url: Secret("nats://127.0.0.1:4222".into()),
            user: String::new(),
            password: Secret::default(),
            token: Secret::default(),
            password_file: PathBuf::new(),
            token_file: PathBuf::new(),
            nkey_file: PathBuf::new(),
            credentials_file: PathBuf::new(),
            ca_file: PathBuf::new(),
            cert_file: PathBuf::new(),
            key_file: PathBuf::new(),
            tls_first: false,
            inbox_prefix: "_INBOX".into(),
            replicas: 1,
            input_max_bytes: Size(256 << 20),
            input_max_age: Span(86_400_000),
            journal_max_bytes: Size(128 << 20),
            journal_upgrade_after: Span(600_000),
        }
    }
}

impl Nats {
    pub(crate) fn servers(&self) -> Result<Vec<ServerAddr>, String> {
        let servers: Result<_, _> = self
            .url
            .0
            .split(',')
            .map(|url| url.trim().parse::<ServerAddr>())
            .collect();
        // The value is not quoted, since it may hold a password.
        servers.map_err(|_| "nats.url must be URLs such as nats://127.0.0.1:4222, separated by commas".into())
    }

    /// The servers without their credentials, for messages.
    pub(crate) fn describe(&self) -> String {
        let servers = self.servers().unwrap_or_default();
        let hosts = servers
            .iter()
            .map(|server| format!("{}://{}:{}", server.scheme(), server.host(), server.port()));
        hosts.collect::<Vec<_>>().join(",")
    }
}
