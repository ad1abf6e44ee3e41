//! The user's `[[dependencies]]`, which give one name to many hosts.

use std::net::IpAddr;

use ipnet::IpNet;
use regex::Regex;

use super::{
    endpoint::{Endpoint, is_host_byte, is_web_port, plain_host, port_number},
    given,
};
use crate::triage::{
    error::{EntryError, SettingsError, compile_entries},
    redact::Redactor,
    settings::DependencySettings,
};

/// In the order of the file.
#[derive(Debug)]
pub(in crate::triage) struct Aliases(Vec<Alias>);

#[derive(Debug)]
struct Alias {
    name: String,
    patterns: Vec<HostPattern>,
}

#[derive(Debug)]
struct HostPattern {
    hosts: Hosts,
    /// Unset is any port.
    port: Option<u16>,
}

#[derive(Debug)]
enum Hosts {
    Range(IpNet),
    Names(Regex),
}

impl Aliases {
    pub(in crate::triage) fn new(settings: &[DependencySettings]) -> Result<Self, SettingsError> {
        compile_entries("dependencies", settings, |settings, _| Alias::new(settings)).map(Self)
    }

    /// The user's name for the dependency with this tidy name.
    pub(in crate::triage) fn of(&self, name: &str) -> Option<&str> {
        // A name of the user's is final, even if another entry's pattern fits it.
        if self.0.is_empty() || self.0.iter().any(|alias| alias.name == name) {
            return None;
        }
        let endpoint = Endpoint::parse(name).unwrap_or(Endpoint {
            host: name,
            address: None,
            port: None,
            joined: None,
        });
        let fits = |alias: &&Alias| alias.patterns.iter().any(|pattern| pattern.fits(&endpoint));
        self.0.iter().find(fits).map(|alias| alias.name.as_str())
    }
}

impl Alias {
    fn new(settings: &DependencySettings) -> Result<Self, EntryError> {
        let written = settings.name.trim().to_lowercase();
        if !written.starts_with(char::is_alphanumeric) {
            return Err(EntryError::DependencyUnnamed);
        }
        let name = given::tidy(&Redactor::default(), &written).into_owned();
        if name != written {
            return Err(EntryError::DependencyNameUntidy { tidy: name });
        }
        if settings.hosts.is_empty() {
            return Err(EntryError::NoHosts);
        }
        let patterns = settings.hosts.iter().map(|pattern| HostPattern::new(pattern.trim()));
        Ok(Self {
            name,
            patterns: patterns.collect::<Result<_, _>>()?,
        })
    }
}

impl HostPattern {
    fn new(pattern: &str) -> Result<Self, EntryError> {
        // Without this, the `//` of a URL would be reported as a faulty range.
        if pattern.contains("://") || pattern.contains('@') {
            return Err(EntryError::HostIsUrl);
        }
        let (hosts, port) = match pattern.rsplit_once(':') {
            Some((hosts, port)) if !hosts.contains(':') || hosts.contains([']', '/']) => {
                let port = port_number(port).ok_or_else(|| EntryError::HostPort(pattern.into()))?;
                (hosts, Some(port))
            }
            _ => (pattern, None),
        };
        let unbracketed = hosts.replace(['[', ']'], "");
        let hosts = if let Ok(address) = unbracketed.parse::<IpAddr>() {
            Hosts::Range(address.to_canonical().into())
        } else if hosts.contains('/') {
            Hosts::Range(unbracketed.parse().map_err(|_| EntryError::HostRange(pattern.into()))?)
        } else {
            Hosts::Names(wildcards(hosts).ok_or_else(|| EntryError::HostPattern(pattern.into()))?)
        };
        Ok(Self { hosts, port })
    }

    fn fits(&self, endpoint: &Endpoint<'_>) -> bool {
        let port_fits = match (self.port, endpoint.port) {
            (None, _) => true,
            (Some(wanted), Some(port)) => wanted == port,
            // A name has lost its web port by now.
            (Some(wanted), None) => is_web_port(wanted),
        };
        port_fits
            && match &self.hosts {
                Hosts::Range(range) => endpoint.address.is_some_and(|address| range.contains(&address)),
                Hosts::Names(names) => names.is_match(endpoint.host),
            }
    }
}

/// The names that `pattern` stands for, where `*` is any run of characters.
fn wildcards(pattern: &str) -> Option<Regex> {
    let pattern = plain_host(pattern.trim_end_matches('.'));
    if pattern.is_empty() || !pattern.bytes().all(|byte| is_host_byte(byte) || byte == b'*') {
        return None;
    }
    let parts: Vec<_> = pattern.split('*').map(regex::escape).collect();
    Regex::new(&format!("^{}$", parts.join(".*"))).ok()
}
