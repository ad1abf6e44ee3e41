//! Finds the host that an error's text says was being called.
//!
//! This runs for every failure of a storm. It jumps from one `.`, `:` or `=` to the next, since nearly every
//! host stands beside one, and it allocates nothing.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    ops::Range,
    sync::LazyLock,
};

use regex::Regex;

use super::{
    endpoint::{Endpoint, is_host_byte, is_host_name},
    lead::{Lead, Strength, run_end, word_start},
    links::{self, Url},
    mention::Mention,
    shape,
};

const IPV6_BYTES_MAX: usize = 52;
/// A client that cannot look a name up reports the name server that it asked.
const DNS_PORTS: [u16; 3] = [53, 1053, 5353];

/// What comes before a host whose name is a single word with no port beside it, such as `db`.
static BEFORE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"ENOTFOUND|EAI_[A-Z]+|HostException:|getaddrinfo for|lookup|resolve|[Hh]ost(?:name| name)?:?|server (?:at|on)|onnect(?:ing|ion)? to|\) for";
    Regex::new(&format!(r#"(?:{words}) ["'`]?|\('"#)).expect("the pattern is valid")
});

/// The host that `text` most clearly says was being called.
pub(in crate::triage) fn called(text: &str) -> Option<Endpoint<'_>> {
    let mut scan = Scan { text, best: None };
    let mut from = 0;
    while let Some(distance) = memchr::memchr3(b'.', b':', b'=', &text.as_bytes()[from..]) {
        let mark = from + distance;
        from = scan.look_around(mark).max(mark + 1);
    }
    if scan.best.is_none_or(|best| best.strength < Strength::Likely) {
        for found in BEFORE_WORD.find_iter(text) {
            scan.word_from(found.end());
        }
    }
    scan.best.map(|best| best.endpoint)
}

struct Scan<'a> {
    text: &'a str,
    best: Option<Mention<'a>>,
}

impl<'a> Scan<'a> {
    /// Considers whatever the `.`, `:` or `=` at `mark` is part of. Returns where to go on from.
    fn look_around(&mut self, mark: usize) -> usize {
        let bytes = self.text.as_bytes();
        let start = word_start(bytes, mark);
        let end = run_end(bytes, mark, is_host_byte);
        match &bytes[end..] {
            [b':', b'/', b'/', ..] => return self.url(start, end),
            [b':', ..] if end - start <= 4 && bytes[start..end].iter().all(u8::is_ascii_hexdigit) => {
                if let Some(after_address) = self.ipv6(start) {
                    return after_address;
                }
            }
            _ => {}
        }
        let has_port = matches!(bytes[end..], [b':', b'0'..=b'9', ..]);
        if end > mark || has_port {
            self.word(start..end);
        } else if matches!(bytes[..mark], [.., b't' | b'e'] | [.., b't' | b'e', b'"' | b'\''])
            && Lead::of(&self.text[..mark]).is_host_label()
        {
            self.word_from(run_end(bytes, mark + 1, |byte| matches!(byte, b' ' | b'"' | b'\'')));
        }
        end + usize::from(has_port)
    }

    fn word_from(&mut self, start: usize) {
        let end = run_end(self.text.as_bytes(), start, is_host_byte);
        if !self.text[end..].starts_with("://") {
            self.word(start..end);
        }
    }

    /// Considers a word that may be a host's name or an IPv4 address.
    fn word(&mut self, span: Range<usize>) {
        let word = self.text[span.clone()].trim_end_matches('.');
        let span = span.start..span.start + word.len();
        if word.starts_with(|c: char| c.is_ascii_digit())
            && let Ok(address) = word.parse::<Ipv4Addr>()
        {
            self.consider(Mention::at(self.text, span, Some(address.into())));
        } else if !shape::is_method_or_file(word, &self.text[span.end..]) && is_host_name(word) {
            self.consider(Mention::at(self.text, span, None));
        }
    }

    /// Considers the IPv6 address that starts at `start`, if one does. Returns its end.
    fn ipv6(&mut self, start: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let near = &bytes[..bytes.len().min(start + IPV6_BYTES_MAX)];
        let end = run_end(near, start, |byte| {
            byte.is_ascii_hexdigit() || matches!(byte, b':' | b'.')
        });
        let written = self.text[start..end].trim_end_matches([':', '.']);
        // Rust and C++ have paths such as `db::add` and `e1::format`.
        let is_path = bytes.get(end).is_some_and(|&byte| is_host_byte(byte));
        if is_path || !written.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let is_enclosed =
            matches!(bytes[end..], [b']' | b')' | b'"' | b'\'', ..]) || bytes[end..].starts_with(b" port");
        // Node.js and Java print a port straight after the address, as in `::1:5432`.
        let before_port = written.rsplit_once(':').filter(|(address, port)| {
            !is_enclosed && port.len() > 1 && port.parse::<u16>().is_ok() && address.parse::<Ipv6Addr>().is_ok()
        });
        let written = before_port.map_or(written, |(address, _)| address);
        let address = IpAddr::V6(written.parse().ok()?);
        let is_bracketed = bytes[..start].ends_with(b"[") && bytes[end..].starts_with(b"]");
        let span = if is_bracketed {
            start - 1..end + 1
        } else {
            start..start + written.len()
        };
        self.consider(Mention::at(self.text, span, Some(address)));
        Some(end)
    }

    /// Considers the URL whose `://` is at `colon`. Returns its end.
    fn url(&mut self, start: usize, colon: usize) -> usize {
        let bytes = self.text.as_bytes();
        // As in `postgresql+psycopg://`.
        let start = if bytes[..start].ends_with(b"+") {
            word_start(bytes, start - 1)
        } else {
            start
        };
        let scheme = &self.text[start..colon];
        let end = run_end(bytes, colon, |byte| {
            byte.is_ascii_graphic() && !b"\"'`<>()|\\".contains(&byte)
        });
        let mut rest = &self.text[colon + 3..end];
        // A password may hold any of the characters that end a URL, and its start would pass for a port.
        let word_end = run_end(bytes, end, |byte| !byte.is_ascii_whitespace());
        if !rest.contains('/') && self.text[end..word_end].contains('@') {
            rest = &self.text[colon + 3..word_end];
        }
        rest = rest.trim_end_matches(['.', ',', ':', ';', '!', '}', '"', '\'', ')']);
        if !rest.contains('[') {
            rest = rest.trim_end_matches(']');
        }
        let after = &self.text[colon + 3 + rest.len()..];
        if scheme == "dns" {
            // gRPC's `dns:///ranker:50051`.
            rest = rest.trim_start_matches('/');
        }
        let url = Url {
            lead: Lead::of(&self.text[..start]),
            scheme,
            rest,
            after,
        };
        if let Some(endpoint) = Endpoint::of_url(scheme, rest)
            && !endpoint.address.is_some_and(|address| address.is_unspecified())
            && let Some(strength) = links::strength(url, &endpoint)
        {
            self.consider(Some(Mention {
                endpoint,
                strength,
                is_url: true,
            }));
        }
        end
    }

    fn consider(&mut self, mention: Option<Mention<'a>>) {
        let Some(mention) = mention else { return };
        if mention.endpoint.port.is_some_and(|port| DNS_PORTS.contains(&port)) {
            return;
        }
        self.best = Some(self.best.map_or(mention, |best| best.or_later(mention)));
    }
}
