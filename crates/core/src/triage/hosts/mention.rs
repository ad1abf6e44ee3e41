//! Judges one host in a text by what stands around it, and chooses between two.

use std::{net::IpAddr, ops::Range};

use super::{
    endpoint::{Endpoint, is_host_byte, is_host_name, port_number},
    lead::{Lead, Strength, run_end},
    links, shape,
};
use crate::{model::text, triage::words::among};

/// How far after a host the word `port` is looked for.
const PORT_DISTANCE_MAX: usize = 72;
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// What a host that was called goes on to do.
const ANSWERS: &str = "answered responded replied returned refused rejected timed";

/// A host that may be the one that was called.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mention<'a> {
    pub(super) endpoint: Endpoint<'a>,
    pub(super) strength: Strength,
    /// A URL without a port means its scheme's own.
    pub(super) is_url: bool,
}

impl<'a> Mention<'a> {
    /// Judges the name or address at `span`, which takes in the brackets of an IPv6 address.
    pub(super) fn at(text: &'a str, span: Range<usize>, address: Option<IpAddr>) -> Option<Self> {
        let mut endpoint = Endpoint {
            host: &text[span.clone()],
            address,
            port: None,
            joined: None,
        };
        let mut lead = Lead::of(&text[..span.start]);
        let mut after = &text[span.end..];
        if let [b':', b'0'..=b'9', ..] = after.as_bytes() {
            let (port, rest) = leading_port(&after[1..])?;
            endpoint.port = Some(port);
            endpoint.joined = Some(&text[span.start..text.len() - rest.len()]);
            after = rest;
        } else {
            endpoint.port = next_port(lead, after);
        }
        if address.is_some_and(|address| address.is_unspecified()) || is_not_called(after) || is_frames_file(lead) {
            return None;
        }

        let mut is_name_of_address = false;
        if address.is_some() {
            if is_name_before_address(lead, endpoint.port) {
                endpoint = named(lead.word, endpoint.port);
                lead = lead.earlier();
                is_name_of_address = true;
            } else if let Some(name) = name_after_address(after) {
                endpoint = named(name, endpoint.port);
                is_name_of_address = true;
            }
        }
        // As in OpenSSH's `git@example.com: Permission denied (publickey)`.
        let is_ssh_login = lead.gap == b"@" && after.starts_with(": Permission denied (");
        let mut strength = if is_ssh_login {
            Strength::Strong
        } else {
            lead.strength(endpoint.port.is_some())?
        };
        if strength == Strength::Unmarked && (is_name_of_address || is_answering(after)) {
            strength = Strength::Likely;
        }
        if !is_name_of_address && !is_host(&endpoint, lead, after, strength) {
            return None;
        }
        if endpoint.port.is_none() && strength == Strength::Strong {
            endpoint.port = later_port(after);
        }
        Some(Self {
            endpoint,
            strength,
            is_url: false,
        })
    }

    /// The better of two mentions, completed by the other. `self` comes first in the text.
    pub(super) fn or_later(self, later: Self) -> Self {
        // A client reports the name, and then the address that it dialled for it.
        let is_dialled_for_it = self.endpoint.address.is_none()
            && later.endpoint.address.is_some()
            && (self.is_url || (self.endpoint.port.is_some() && self.endpoint.port == later.endpoint.port));
        let is_better = later.rank() > self.rank() && !is_dialled_for_it;
        let (mut chosen, other) = if is_better { (later, self) } else { (self, later) };
        let is_same_host = chosen.endpoint.host.eq_ignore_ascii_case(other.endpoint.host);
        let is_its_address =
            chosen.endpoint.address.is_none() && other.endpoint.address.is_some() && other.strength == Strength::Strong;
        if chosen.endpoint.port.is_none() && !chosen.is_url && (is_same_host || is_its_address) {
            chosen.endpoint.port = other.endpoint.port;
        }
        chosen
    }

    /// A name is preferred to an address, which changes when a server is replaced.
    fn rank(&self) -> (Strength, bool) {
        let is_name = self.endpoint.address.is_none();
        (self.strength, is_name)
    }
}

fn named(host: &str, port: Option<u16>) -> Endpoint<'_> {
    Endpoint {
        host,
        address: None,
        port,
        joined: None,
    }
}

/// Whether what is spelled like a host is one, in this place.
fn is_host(endpoint: &Endpoint<'_>, lead: Lead<'_>, after: &str, strength: Strength) -> bool {
    let Endpoint { host, port, .. } = *endpoint;
    if endpoint.address.is_some() || host == "localhost" {
        return port.is_some() || strength > Strength::Unmarked;
    }
    // The start of a name such as `münchen.example` would be lost.
    let is_cut = lead.gap.len() == 2 && !lead.gap[0].is_ascii();
    if is_cut {
        return false;
    }
    if host.contains('.') {
        let is_link = port.is_none() && strength < Strength::Strong && links::is_advice(lead);
        return !is_link && shape::is_dotted_host(host, port, strength);
    }
    let is_quoted = after.starts_with(QUOTES) && matches!(lead.gap, [.., b'"' | b'\'' | b'`']);
    match port {
        Some(_) if endpoint.joined.is_none() && !is_quoted && shape::is_common_word(host) => false,
        Some(port) => shape::is_word_with_port(host, port, strength),
        None if is_quoted => strength == Strength::Strong,
        None => !shape::is_common_word(host) && !starts_a_sentence(host, after) && is_looked_up(lead, after),
    }
}

/// As in `UnknownHostException: No address is known`.
fn starts_a_sentence(word: &str, after: &str) -> bool {
    let is_capitalised = word.starts_with(char::is_uppercase) && word.chars().skip(1).all(char::is_lowercase);
    is_capitalised && matches!(after.as_bytes(), [b' ', b'a'..=b'z', ..])
}

/// Whether a bare word stands where a resolver or a driver puts the name of a host.
fn is_looked_up(lead: Lead<'_>, after: &str) -> bool {
    let is_go_lookup = lead.word == "lookup"
        && (lead.earlier().word == "tcp" || after.starts_with(" on ") || after.starts_with(": no such host"));
    // In `no route to host: connect`, no name follows.
    let is_labelled = lead.is_sought_host() && (lead.gap == b"=" || lead.earlier().word != "to");
    is_go_lookup || is_labelled || lead.is_lookup_error()
}

/// Whether what follows is the file in a stack frame such as `at connect (db.py:3)`.
fn is_frames_file(lead: Lead<'_>) -> bool {
    lead.gap == b" (" && {
        let at = lead.earlier();
        at.word == "at" && at.before.trim_end_matches([' ', '\t']).ends_with('\n')
    }
}

/// Whether the words after a host make it the local end, a listening socket, a caller or a name server.
fn is_not_called(after: &str) -> bool {
    let sequel = after.trim_start_matches([' ', ':', '\'', '"', ')']);
    match sequel.as_bytes() {
        [b'-' | b'=', b'>', ..] | [b'@', ..] | [b'#', b'5', b'3', ..] => true,
        [b'b', ..] => sequel.starts_with("bind"),
        [b'a' | b'A', ..] => sequel[1..].starts_with("ddress already"),
        [b'i', ..] => ["is already", "is not allowed", "is blocked"]
            .iter()
            .any(|words| sequel.starts_with(words)),
        [b'U', ..] => sequel.starts_with("UDP port"),
        _ => false,
    }
}

fn is_answering(after: &str) -> bool {
    let next = after.strip_prefix(' ').and_then(|rest| rest.split([' ', ':']).next());
    next.is_some_and(|word| among!(word, ANSWERS))
}

/// As in Java's `db/10.0.0.5:5432`, and libpq's `"db" (10.0.0.5)`.
fn is_name_before_address(lead: Lead<'_>, port: Option<u16>) -> bool {
    let is_paired = match lead.gap {
        b"/" => port.is_some() && !lead.before.ends_with('/'),
        b"\" (" | b"' (" => true,
        b" (" => lead.word == "localhost" || shape::is_dotted_host(lead.word, None, Strength::Weak),
        _ => false,
    };
    is_paired && is_host_name(lead.word)
}

/// As in pgx's `10.0.0.5:5432 (db): dial error`.
fn name_after_address(after: &str) -> Option<&str> {
    let inside = after.strip_prefix(" (")?;
    let (name, rest) = inside.split_at(run_end(inside.as_bytes(), 0, is_host_byte));
    let next = rest.strip_prefix("): ")?.split(' ').next()?;
    (is_host_name(name) && among!(next, "dial server tls failed")).then_some(name)
}

/// The port that `text` starts with, and what follows it. `None` for a time, a version, or a line and column.
fn leading_port(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.split_at(run_end(text.as_bytes(), 0, |byte| byte.is_ascii_digit()));
    match rest.as_bytes() {
        [b':' | b'.', b'0'..=b'9', ..] => None,
        [next, ..] if next.is_ascii_alphabetic() => None,
        _ => Some((port_number(digits)?, rest)),
    }
}

/// A port that follows its host in another way than `host:port`.
fn next_port(lead: Lead<'_>, after: &str) -> Option<u16> {
    let digits = if let Some(rest) = after.strip_prefix("/<unresolved>:") {
        rest
    } else if lead.gap.ends_with(b"('") {
        // Python's `('db', 5432)`.
        after.strip_prefix("', ")?
    } else if lead.word == "tcp" && after.starts_with(',') {
        // SQL Server's `tcp:db,1433`.
        &after[1..]
    } else {
        let sequel = after.trim_start_matches(['"', '\'', ')', ']', ',', ' ', '\n']);
        port_value(sequel.strip_prefix("on ").unwrap_or(sequel))?
    };
    leading_port(digits).map(|(port, _)| port)
}

/// The port in `host=db user=app port=5432`, or in `host "db" and accepting connections on port 5432`.
fn later_port(after: &str) -> Option<u16> {
    let at = text::prefix(after, PORT_DISTANCE_MAX).find(" port")?;
    leading_port(port_value(&after[at + 1..])?).map(|(port, _)| port)
}

/// What follows the word `port` and its punctuation.
fn port_value(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("port").or_else(|| text.strip_prefix("Port"))?;
    Some(rest.trim_start_matches([' ', '=', ':', '"', '\'']))
}
