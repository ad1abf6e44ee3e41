//! Tells a host's name from the files, packages and fields that are spelled like one.

use super::lead::Strength;
use crate::triage::words::among;

/// Last labels that are far more often a domain's than a file's or a method's.
const DOMAINS: &str = "com net org edu gov io ai dev app co cloud tech xyz biz aws local localdomain internal intranet \
    lan corp svc consul invalid example eu us uk de fr nl ch at be es it se no dk fi cz ru ua cn jp kr tw hk sg in au \
    nz ca br mx za me tv";
const FILES: &str = "js mjs cjs jsx ts tsx vue go java kt scala groovy clj rb erb c h cpp hpp cxx cs vb php ex exs erl \
    swift m mm dart lua pyx pyc yaml yml json toml xml html sql log txt conf cfg ini csv pem crt sock jar dll exe tmp";
/// These end both the names of files and those of countries' domains.
const FILES_OR_DOMAINS: &str = "py rs sh pl cc md ml so tf";
const PACKAGE_ROOTS: &str = "java javax jdk sun com org net io";
/// Words that stand where a host's name might, or before a colon and a number.
const NOT_NAMES: &str = "port code status error err errno line pid id uid size count timeout limit length retry \
    attempt failed is was the a an on at to for name not null nil none undefined unknown host server database service";

/// Whether `name` is no host whatever comes before it. This settles nearly every word of a stack trace.
pub(super) fn is_method_or_file(name: &str, after: &str) -> bool {
    let last_dot = || name.bytes().rposition(|byte| byte == b'.');
    (after.starts_with('(') && name != "localhost") || last_dot().is_some_and(|dot| among!(&name[dot + 1..], FILES))
}

/// Whether `name`, which is no file's, is a host, given the port that was found for it and how clearly the text points at it.
pub(super) fn is_dotted_host(name: &str, port: Option<u16>, strength: Strength) -> bool {
    let first = name.split('.').next().unwrap_or_default();
    let last = name.rsplit('.').next().unwrap_or_default();
    let has_known_port = port.is_some_and(is_known_port);
    let is_package = among!(first, PACKAGE_ROOTS) && !has_known_port;
    let is_class = has_upper_case(last) && last.bytes().any(|byte| byte.is_ascii_lowercase());
    if is_package || is_class {
        return false;
    }
    if strength == Strength::Strong {
        return true;
    }
    if among!(last, FILES_OR_DOMAINS) {
        // `db.py:443` is a line of a file, and `api.example.pl:443` is not.
        return has_known_port && name.len() > first.len() + 1 + last.len();
    }
    let is_domain = among!(last, DOMAINS) && !has_upper_case(last);
    match port {
        // A smaller number may be a line, as in a logger's `app.db:88`.
        Some(port) => has_known_port || port >= 1024 || (is_domain && strength > Strength::Unmarked),
        None if strength == Strength::Unmarked => is_full_name(name, last),
        None => is_domain,
    }
}

/// Whether `name` is a host wherever it stands, as `db.example.com` is. Two labels are often a site or a product.
fn is_full_name(name: &str, last: &str) -> bool {
    among!(last, "com net org internal local") && !has_upper_case(name) && name.split('.').count() >= 3
}

/// Whether `name:port` is a host, where the name is a single word.
pub(super) fn is_word_with_port(name: &str, port: u16, strength: Strength) -> bool {
    match strength {
        Strength::Strong => !name.eq_ignore_ascii_case("port"),
        _ if is_common_word(name) || has_upper_case(name) => false,
        Strength::Weak | Strength::Likely => is_known_port(port) || port >= 1024,
        Strength::Unmarked => is_known_port(port),
    }
}

pub(super) fn is_common_word(name: &str) -> bool {
    among!(name, NOT_NAMES)
}

/// The ports of the web, mail, databases and brokers.
fn is_known_port(port: u16) -> bool {
    const PORTS: [u16; 32] = [
        22, 25, 80, 389, 443, 465, 587, 636, 993, 1433, 1521, 2181, 2379, 3306, 4222, 4317, 5432, 5671, 5672, 6379,
        6432, 8000, 8080, 8123, 8443, 9042, 9092, 9200, 11211, 26257, 27017, 50051,
    ];
    PORTS.contains(&port)
}

fn has_upper_case(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
}
