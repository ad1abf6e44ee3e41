//! A host with its port, and the one way in which it is spelled as a name.
//!
//! The `url` crate is not used: it allocates, and refuses the lists of hosts and the masked passwords that errors quote.

use std::{borrow::Cow, net::IpAddr};

use crate::triage::words::{among, ends_with};

const HOST_BYTES_MAX: usize = 253;
const CLUSTER_SUFFIX: &str = ".svc.cluster.local";
/// Drivers print the port that they tried. A URL that leaves it out gets it too, so that both give one name.
const USUAL_PORTS: [(&str, u16); 11] = [
    ("postgres", 5432),
    ("postgresql", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("sqlserver", 1433),
    ("mongodb", 27017),
    ("redis", 6379),
    ("rediss", 6379),
    ("amqp", 5672),
    ("amqps", 5671),
    ("nats", 4222),
];

#[derive(Clone, Copy, Debug)]
pub(in crate::triage) struct Endpoint<'a> {
    /// As it was written, without brackets.
    pub(super) host: &'a str,
    /// Set if the host is an address and not a name.
    pub(super) address: Option<IpAddr>,
    pub(super) port: Option<u16>,
    /// `host:port`, if the text has just that. It saves making a copy.
    pub(super) joined: Option<&'a str>,
}

impl<'a> Endpoint<'a> {
    /// Reads `host`, `host:port`, `[::1]:port` or `::1`.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port_number(port)?)),
            _ => (text, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches([']', '.']);
        let address = host.parse().ok();
        let is_valid = address.is_some() || is_host_name(host);
        is_valid.then_some(Self {
            host,
            address,
            port,
            joined: port.map(|_| text),
        })
    }

    /// The host of a URL. `rest` is what follows `://`.
    pub(super) fn of_url(scheme: &str, rest: &'a str) -> Option<Self> {
        let mut endpoint = Self::parse(authority(scheme, rest))?;
        // As in `postgresql+psycopg`. `mongodb+srv` has no port.
        let protocol = scheme
            .split('+')
            .next()
            .filter(|_| !ends_with(scheme, "+srv"))
            .unwrap_or_default();
        match endpoint.port {
            Some(80) if among!(protocol, "http ws") => endpoint.port = None,
            Some(443) if among!(protocol, "https wss") => endpoint.port = None,
            Some(_) => {}
            None => {
                let usual = USUAL_PORTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(protocol));
                endpoint.port = usual.map(|&(_, port)| port);
            }
        }
        Some(endpoint)
    }

    /// The host as it was written, unless it is an address.
    pub(in crate::triage) fn host_name(&self) -> Option<&'a str> {
        self.address.is_none().then_some(self.host)
    }

    /// The name as a dependency. It borrows from the text if the text spells it that way.
    pub(in crate::triage) fn name(&self) -> Cow<'a, str> {
        let mut port = self.port;
        let host: Cow<'a, str> = match self.address {
            Some(IpAddr::V4(_)) => self.host.into(),
            Some(IpAddr::V6(address)) => match address.to_ipv4_mapped() {
                Some(address) => address.to_string().into(),
                None => format!("[{address}]").into(),
            },
            None => {
                // Some clients print `api.example.com:443` where others print the URL.
                port = port.filter(|&port| !is_web_port(port));
                plain_host(self.host)
            }
        };
        let Some(port) = port else { return host };
        let digits = port.ilog10() as usize + 1;
        match (&host, self.joined) {
            (Cow::Borrowed(host), Some(joined)) if joined.len() == host.len() + 1 + digits => joined.into(),
            _ => format!("{host}:{port}").into(),
        }
    }
}

/// A host's name in lower case, and without the suffix of a Kubernetes service.
pub(super) fn plain_host(host: &str) -> Cow<'_, str> {
    let mut host = host;
    while ends_with(host, CLUSTER_SUFFIX) {
        host = &host[..host.len() - CLUSTER_SUFFIX.len()];
    }
    if host.bytes().any(|byte| byte.is_ascii_uppercase()) {
        host.to_ascii_lowercase().into()
    } else {
        host.into()
    }
}

/// The part of a URL that names its first host. `rest` is what follows `://`, or a URL that has no scheme.
pub(super) fn authority<'a>(scheme: &str, rest: &'a str) -> &'a str {
    let before_path = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let mut host_onwards = rest;
    if let Some(at) = before_path.rfind('@') {
        host_onwards = &rest[at + 1..];
    } else if let Some((_, after)) = rest.rsplit_once('@') {
        // Either a path has an `@`, or a password has a `/` that should have been escaped.
        let is_host = Endpoint::parse(before_path).is_some();
        let may_be_password = before_path.contains(':') && !(is_host && among!(scheme, "http https ws wss"));
        if may_be_password {
            host_onwards = after;
        }
    }
    host_onwards.split(['/', '?', '#', ',', ';']).next().unwrap_or_default()
}

/// A port from 1 to 65535.
pub(super) fn port_number(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|&port| port != 0)
}

pub(super) fn is_web_port(port: u16) -> bool {
    matches!(port, 80 | 443)
}

/// Whether `text` could be a host's name. The last part of a version or a time is a number, which no name's is.
pub(super) fn is_host_name(text: &str) -> bool {
    let last_label = text.rsplit('.').next().unwrap_or_default();
    text.len() <= HOST_BYTES_MAX
        && last_label.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(is_host_byte)
        && !text.contains("..")
}

#[inline]
pub(super) fn is_host_byte(byte: u8) -> bool {
    /// A look-up is faster than the comparisons.
    static IS_HOST_BYTE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_');
            byte += 1;
        }
        table
    };
    IS_HOST_BYTE[usize::from(byte)]
}
