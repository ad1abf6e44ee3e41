//! Stacks defaults, the file, `FAULTGATE_*` variables and flags into one config.

use std::path::{Path, PathBuf};

use faultgate_core::ingest;
use toml::{Table, Value};

use super::{BusKind, Config, LogFormat, LogLevel};

/// The flags that say what the config is.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Sources {
    /// A TOML file of settings. FAULTGATE_* variables win over it, and flags over those
    #[arg(long, short, env = "FAULTGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// NATS servers, separated by commas [env: NATS_URL] [default: nats://127.0.0.1:4222]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// Where records come from and the journal goes [default: jetstream]
    #[arg(long)]
    bus: Option<BusKind>,
    /// A lane to serve; repeat it for more [default: default]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    lane: Vec<String>,
    /// Serve the lanes, but leave owning them to other gateways
    #[arg(long)]
    follow: bool,
    /// The address of the gRPC and HTTP API [default: 127.0.0.1:7477]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The address of /metrics, /healthz and /readyz [default: 127.0.0.1:9477]
    #[arg(long, value_name = "ADDR")]
    ops_listen: Option<String>,
    /// [default: info]
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<LogLevel>,
    /// [default: text]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
}

/// Variables that go by a flag's name rather than a key's. They lose to the key's own.
const ALIASES: [(&str, &str); 3] = [
    ("NATS_URL", "nats.url"),
    ("FAULTGATE_NATS", "nats.url"),
    ("FAULTGATE_LANE", "lanes"),
];

impl Sources {
    /// A file and the variables, without flags.
    pub(crate) fn of_file(config: Option<PathBuf>) -> Self {
        Self {
            config,
            ..Self::default()
        }
    }

    /// The config in force. The error has a line for each mistake.
    pub(crate) fn load(&self) -> Result<Config, String> {
        self.load_with(|name| std::env::var(name).ok())
    }

    pub(super) fn load_with(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Config, String> {
        let mut config = self
            .config
            .as_deref()
            .map_or_else(|| Ok(Config::default()), |path| read_toml(path, "--config"))?;
        // Only known names are looked up: Kubernetes sets FAULTGATE_PORT and the like by itself.
        let named = keys()
            .into_iter()
            .map(|(key, _)| (format!("FAULTGATE_{}", key.replace('.', "_").to_uppercase()), key));
        let variables = ALIASES
            .into_iter()
            .map(|(name, key)| (name.to_owned(), key.to_owned()))
            .chain(named);
        let variables = variables.filter_map(|(name, key)| Some((variable(&name)?, name, key)));

        let mut mistakes = Vec::new();
        for (text, source, key) in variables
            .filter(|(text, ..)| !text.trim().is_empty())
            .chain(self.flags())
        {
            match set(&config, &key, text.trim()) {
                Ok(changed) => config = changed,
                Err(cause) => mistakes.push(format!("{source}: {cause}")),
            }
        }
        config
            .webhooks
            .iter_mut()
            .for_each(|webhook| webhook.read_variables(&variable));
        mistakes.extend(config.mistakes());
        if mistakes.is_empty() {
            Ok(config)
        } else {
            Err(mistakes.join("\n"))
        }
    }

    /// Each flag that was given, as (text, flag, key).
    fn flags(&self) -> impl Iterator<Item = (String, String, String)> {
        fn name(value: Option<impl clap::ValueEnum>) -> Option<String> {
            Some(value?.to_possible_value()?.get_name().into())
        }
        let flags = [
            (self.nats.clone(), "--nats", "nats.url"),
            (name(self.bus), "--bus", "bus"),
            ((!self.lane.is_empty()).then(|| self.lane.join(",")), "--lane", "lanes"),
            (self.follow.then(|| "true".into()), "--follow", "follow"),
            (self.listen.clone(), "--listen", "listen"),
            (self.ops_listen.clone(), "--ops-listen", "ops_listen"),
            (name(self.log_level), "--log-level", "log.level"),
            (name(self.log_format), "--log-format", "log.format"),
        ];
        flags
            .into_iter()
            .filter_map(|(text, flag, key)| Some((text?, flag.into(), key.into())))
    }
}

/// Every key, dotted, with its default.
pub(super) fn keys() -> Vec<(String, Value)> {
    fn flatten(prefix: &str, table: Table) -> Vec<(String, Value)> {
        let entries = table.into_iter().flat_map(|(key, value)| match value {
            Value::Table(table) => flatten(&format!("{prefix}{key}."), table),
            value => vec![(format!("{prefix}{key}"), value)],
        });
        entries.collect()
    }
    flatten("", Table::try_from(Config::default()).unwrap_or_default())
}

/// `key` is the setting that names the file.
pub(crate) fn read_file(path: &Path, key: &str) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}; check {key}", path.display()))
}

pub(crate) fn read_toml<T: serde::de::DeserializeOwned>(path: &Path, key: &str) -> Result<T, String> {
    let (name, bytes) = (path.display(), read_file(path, key)?);
    let text = ingest::text(&bytes).ok_or_else(|| format!("{name} is not text; save it as UTF-8"))?;
    // The line itself is not quoted, since it may hold a password.
    toml::from_str(&text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or("");
        format!(
            "{name}, line {}: {}",
            before.matches('\n').count() + 1,
            suggest(error.message())
        )
    })
}

/// `config` with one key set from text, which is read as the type that the key has.
fn set(config: &Config, key: &str, text: &str) -> Result<Config, String> {
    let mut root = Value::try_from(config).map_err(|error| error.to_string())?;
    let slot = key
        .split('.')
        .try_fold(&mut root, |table, key| table.get_mut(key))
        .ok_or("no such setting")?;
    *slot = match slot {
        Value::Boolean(_) => match text.to_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => true.into(),
            "false" | "0" | "no" | "off" => false.into(),
            _ => return Err(format!("{text:?} is neither true nor false")),
        },
        Value::Integer(_) => text
            .parse::<i64>()
            .map_err(|_| format!("{text:?} is not a whole number"))?
            .into(),
        Value::Array(_) if text.starts_with('[') => text
            .parse()
            .map_err(|error: toml::de::Error| error.message().to_owned())?,
        Value::Array(_) => text.split(',').map(str::trim).collect::<Vec<_>>().into(),
        _ => text.into(),
    };
    root.try_into().map_err(|error| suggest(error.message()))
}

/// Turns serde's "unknown field `x`, expected one of …" into the nearest choice, if one is near.
fn suggest(message: &str) -> String {
    let message = message
        .trim()
        .replace("unknown field", "unknown key")
        .replace("unknown variant", "unknown value");
    // Text in the wrong place may be a URL with a secret in it, which serde would quote.
    if let Some((_, expected)) = message
        .strip_prefix("invalid type: string ")
        .and_then(|rest| rest.rsplit_once("\", "))
    {
        return format!("invalid type: string, {expected}");
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(given) = quoted.next().filter(|_| message.starts_with("unknown ")) else {
        return message;
    };
    let likeness = |choice: &str| strsim::jaro_winkler(&given.to_lowercase(), choice);
    match quoted
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
        .filter(|best| likeness(best) > 0.75)
    {
        Some(best) => format!(
            "{}; did you mean `{best}`?",
            message.split(", expected").next().unwrap_or("")
        ),
        None => message,
    }
}
