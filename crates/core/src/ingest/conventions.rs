//! Finds a failure's dependency and environment in its attributes, by OpenTelemetry's semantic conventions.
//!
//! The names are not tidied here. `Triage::dependency_name` does that, whichever way a name came.
//!
//! On a server span the host and the RPC service are the failing service's own, so they are passed over.

use std::borrow::Cow;

use super::reach::is_readable_name;

/// With the value [`SERVER`], this attribute says that the failure happened while serving a request.
pub(super) const SPAN_KIND: &str = "span.kind";
pub(super) const SERVER: &str = "server";
/// A longer value is left out rather than cut, since half a host is another host.
const VALUE_BYTES_MAX: usize = 1024;

/// What an attribute says. Several names can say the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    /// The dependency, by the name that the producer has for it.
    Dependency,
    Host,
    Port,
    Scheme,
    Url,
    Provider,
    Database,
    DatabaseNamespace,
    Broker,
    RpcService,
    RpcMethod,
    SpanKind,
    Environment,
}

/// Of the names with one meaning, the first wins.
const NAMES: [(&str, Meaning); 24] = [
    ("faultgate.dependency", Meaning::Dependency),
    ("service.peer.name", Meaning::Dependency),
    ("peer.service", Meaning::Dependency),
    ("server.address", Meaning::Host),
    ("net.peer.name", Meaning::Host),
    ("server.port", Meaning::Port),
    ("net.peer.port", Meaning::Port),
    ("url.scheme", Meaning::Scheme),
    ("http.scheme", Meaning::Scheme),
    ("url.full", Meaning::Url),
    ("http.url", Meaning::Url),
    ("gen_ai.provider.name", Meaning::Provider),
    ("gen_ai.system", Meaning::Provider),
    ("db.system.name", Meaning::Database),
    ("db.system", Meaning::Database),
    ("db.namespace", Meaning::DatabaseNamespace),
    ("db.name", Meaning::DatabaseNamespace),
    ("messaging.system", Meaning::Broker),
    ("rpc.service", Meaning::RpcService),
    ("rpc.method", Meaning::RpcMethod),
    (SPAN_KIND, Meaning::SpanKind),
    ("faultgate.environment", Meaning::Environment),
    ("deployment.environment.name", Meaning::Environment),
    ("deployment.environment", Meaning::Environment),
];

/// The values of the attributes that bear on the dependency or the environment. Of two with one name, the first stands.
#[derive(Clone, Debug, Default)]
pub(super) struct Conventions<'a> {
    /// Each value with the position of its name in [`NAMES`].
    values: Vec<(usize, Cow<'a, str>)>,
}

impl<'a> Conventions<'a> {
    /// Takes in any attribute, and ignores those that do not matter.
    pub(super) fn note(&mut self, name: &str, value: &'a str) {
        if let Some((position, value)) = what_matters(name, value) {
            self.insert(position, value.into());
        }
    }

    /// The same for a value that does not live as long.
    pub(super) fn note_copy(&mut self, name: &str, value: &str) {
        if let Some((position, value)) = what_matters(name, value) {
            self.insert(position, value.to_owned().into());
        }
    }

    /// Adds those of what lies around, such as a span or a resource.
    #[cfg(feature = "otlp")]
    pub(super) fn inherit(&mut self, outer: &Self) {
        for (position, value) in &outer.values {
            self.insert(*position, value.clone());
        }
    }

    pub(super) fn environment(&self) -> Option<&str> {
        self.get(Meaning::Environment)
    }

    pub(super) fn dependency(&self) -> Option<Cow<'_, str>> {
        let named = |meaning| self.get(meaning).map(Cow::Borrowed);
        named(Meaning::Dependency)
            .or_else(|| self.host_called())
            .or_else(|| named(Meaning::Provider))
            .or_else(|| self.database())
            .or_else(|| named(Meaning::Broker))
            .or_else(|| self.rpc_service_called().map(Cow::Borrowed))
    }

    /// The host with its port, or else the URL.
    fn host_called(&self) -> Option<Cow<'_, str>> {
        if self.is_serving() {
            return None;
        }
        let url = self.get(Meaning::Url);
        let Some(host) = self.get(Meaning::Host) else {
            return url.map(Cow::Borrowed);
        };
        let Some(port) = self.get(Meaning::Port).and_then(port_number) else {
            // The URL may have the port, if it is for the same host.
            let fuller = url.filter(|url| url.contains(&format!("//{host}:")));
            return Some(fuller.unwrap_or(host).into());
        };
        let scheme = self.get(Meaning::Scheme).or_else(|| Some(url?.split_once("://")?.0));
        if is_own_port(scheme, port) {
            return Some(host.into());
        }
        Some(with_port(host, port))
    }

    /// Such as `postgresql/orders`.
    fn database(&self) -> Option<Cow<'_, str>> {
        let system = self.get(Meaning::Database)?;
        Some(match self.get(Meaning::DatabaseNamespace) {
            Some(namespace) => format!("{system}/{namespace}").into(),
            None => system.into(),
        })
    }

    /// Newer conventions have no `rpc.service`, and write the method as `service/method`.
    fn rpc_service_called(&self) -> Option<&str> {
        if self.is_serving() {
            return None;
        }
        self.get(Meaning::RpcService).or_else(|| {
            let (service, _) = self.get(Meaning::RpcMethod)?.trim_start_matches('/').split_once('/')?;
            Some(service).filter(|service| is_readable_name(service))
        })
    }

    /// On a server span, the host and the RPC service are those of the failing service itself.
    fn is_serving(&self) -> bool {
        self.get(Meaning::SpanKind)
            .is_some_and(|kind| kind.eq_ignore_ascii_case(SERVER))
    }

    fn get(&self, meaning: Meaning) -> Option<&str> {
        let candidates = self.values.iter().filter(|(position, _)| NAMES[*position].1 == meaning);
        let (_, value) = candidates.min_by_key(|(position, _)| *position)?;
        Some(value)
    }

    fn insert(&mut self, position: usize, value: Cow<'a, str>) {
        if self.values.iter().all(|(taken, _)| *taken != position) {
            self.values.push((position, value));
        }
    }
}

/// The position of an attribute's name in [`NAMES`], and the part of its value that is needed.
fn what_matters<'v>(name: &str, value: &'v str) -> Option<(usize, &'v str)> {
    let position = NAMES.iter().position(|(known, _)| *known == name)?;
    let value = match NAMES[position].1 {
        Meaning::Url => without_path(value.trim())?,
        _ => value.trim(),
    };
    let is_usable = value.len() <= VALUE_BYTES_MAX && is_readable_name(value);
    is_usable.then_some((position, value))
}

/// A URL up to the end of its host and port. `None` if it has no host.
fn without_path(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let mut length = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    // A password may hold a `/` that should have been escaped. A cut there would leave half of it to pass for a host.
    if rest[..length].contains(':') && rest[length..].contains('@') {
        length = rest.len();
    }
    (length > 0).then(|| &url[..scheme.len() + "://".len() + length])
}

fn port_number(text: &str) -> Option<u16> {
    text.parse().ok().filter(|&port| port != 0)
}

/// Many instrumentations give the port of a web API and no scheme.
fn is_own_port(scheme: Option<&str>, port: u16) -> bool {
    let schemes = match port {
        80 => ["http", "ws"],
        443 => ["https", "wss"],
        _ => return false,
    };
    scheme.is_none_or(|scheme| schemes.iter().any(|own| own.eq_ignore_ascii_case(scheme)))
}

/// A socket's path takes no port, and nor does a host that has one already.
fn with_port(host: &str, port: u16) -> Cow<'_, str> {
    if host.parse::<std::net::Ipv6Addr>().is_ok() {
        format!("[{host}]:{port}").into()
    } else if host.contains('/') || (host.contains(':') && !host.ends_with(']')) {
        host.into()
    } else {
        format!("{host}:{port}").into()
    }
}
