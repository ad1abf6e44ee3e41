//! `faultgate token`: makes a token for trying things out.

use std::{path::PathBuf, time::Duration};

use faultgate_core::{feed::access::Grant, model::units::Span};
use ring::rand::{SystemRandom, generate};
use serde_json::json;

use super::print;
use crate::{auth::jwt, config::Sources};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What it allows, separated by commas
    #[arg(long, default_value = "subscribe", value_delimiter = ',', value_parser = ["publish", "subscribe", "act", "details"])]
    can: Vec<String>,
    /// Bind it to a lane; repeat it for more
    #[arg(long)]
    lane: Vec<String>,
    /// Bind it to a service; repeat it for more
    #[arg(long)]
    service: Vec<String>,
    /// Bind it to a scope and those below
    #[arg(long)]
    scope: Option<String>,
    /// How long it lasts
    #[arg(long, default_value = "1h", value_name = "TIME")]
    expires_in: Span,
    /// The HS256 secret to sign with [default: the config's auth.jwt_key_file]
    #[arg(long, value_name = "FILE")]
    jwt_key_file: Option<PathBuf>,
    /// The gateway's config file
    #[arg(long, short, env = "FAULTGATE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print a random token that never expires, as an entry for auth.tokens_file
    #[arg(long = "static", conflicts_with_all = ["expires_in", "jwt_key_file"])]
    listed: bool,
}

pub(super) fn run(args: Args) -> Result<(), String> {
    // By way of its written form, so that it is checked as the gateway will check it.
    let fields = [
        ("can", json!(args.can)),
        ("lanes", json!(args.lane)),
        ("services", json!(args.service)),
        ("scope", json!(args.scope)),
    ];
    let given = fields
        .into_iter()
        .filter(|(_, value)| !value.is_null() && *value != json!([]));
    let grant: Grant = serde_json::from_value(given.collect()).map_err(|error| error.to_string())?;

    if args.listed {
        let random: [u8; 24] = generate(&SystemRandom::new())
            .map_err(|_| "the system gives no random numbers")?
            .expose();
        let token: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
        let grant = toml::to_string(&grant).map_err(|error| error.to_string())?;
        print(&format!("[[tokens]]\ntoken = \"{token}\"\n{grant}"));
    } else {
        let mut auth = Sources::of_file(args.config).load()?.auth;
        auth.jwt_key_file = args.jwt_key_file.unwrap_or(auth.jwt_key_file);
        print(&jwt::mint(&auth, &grant, Duration::from_millis(args.expires_in.0))?);
    }
    Ok(())
}
