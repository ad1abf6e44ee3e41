//! Holds the search that skips words to one that looks at every word.

use std::{collections::BTreeSet, ops::Range};

use super::{
    DETECTORS, Redactor,
    formats::KEY_PREFIXES,
    scan::{Words, is_word, run_end},
    urls::{ORACLE_CLIENTS, SECRET_PATHS},
};

const RANDOM: &str = "x7Lk2Pw9sYd3Hf6Qm8Zr4Tb1Vc5Nj0Ga7Ue2Wi9Xo3";
/// The shapes that `secrets.txt` may lack. `§` stands for a random string.
const SHAPES: &[&str] = &[
    "-----BEGIN PRIVATE KEY-----",
    "certificate-----BEGIN PRIVATE KEY-----",
    "eyJhbGciOiJI.§.c2ln",
    "AKIAAAAAAAAAAAAAAAA1 ASIAAAAAAAAAAAAAAAA1",
    "SUAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA1",
    "MAAAAAAAAAAAAAAAAAAAAAA1.Gh1jKl.§",
    "123456:AA§ bot123456789%3A§",
    "$2b$12$§ {SSHA}§ pbkdf2:sha256$a$§ SCRAM-SHA-256$1$§ argon2$a$§ bcrypt_sha256$a$§ scrypt:1$a$§",
    "Bearer § BASIC dXNlcjpwYXNz",
    "Duplicate entry '§' for key 'users.token'",
    "mysql -p§ curl --user a:§",
    "redis://:§@cache app:§@tcp(db) /services/T01/B02/§",
    "josé.o'b+x@example.com mira%40example.com",
    "+14155550142 %2B14155550142 (415) 555-0142 415-555-0142",
    "4111 1111 1111 1111, 4111-1111 1111-1111, 378282246310005, 30569309025904",
    "DE89 3704 0044 0532 0130 00, GB82WEST12345698765432",
    "[redacted:pin] [REDACTED:PIN] PIN 12",
];
const JOINTS: &[&str] = &[
    " ", " ", " ", "\n", "", ".", ":", "/", "@", "%", "\\n", "\\u0022", "%3D", "[32m", ";31m", "[", "(", "+", "$", "{",
    "\"", "'", "-", "é", "1", "=",
];

fn every_word(text: &str, at: usize) -> Option<Range<usize>> {
    let start = run_end(text, at, |byte| !is_word(byte));
    (start < text.len()).then(|| start..run_end(text, start, is_word))
}

fn samples() -> Vec<String> {
    let listed = [
        include_str!("../tests/secrets.txt"),
        include_str!("../tests/harmless.txt"),
    ];
    let listed = listed.into_iter().flat_map(str::lines);
    let listed = listed.map(|line| line.replace(['«', '»'], "").replace('⏎', "\n"));
    let keys = KEY_PREFIXES.iter().flat_map(|(prefix, length_min)| {
        [RANDOM, &RANDOM[..length_min - prefix.len()]].map(|body| format!("{prefix}{body}"))
    });
    let paths = SECRET_PATHS.split(' ');
    let paths = paths.flat_map(|word| [format!("{word}/§"), format!("{}.io/§", word.to_uppercase())]);
    let logins = ORACLE_CLIENTS.split(' ').map(|client| format!("{client} scott/§@db"));
    let far = [
        format!("a://b:{}@db", "x1".repeat(125)),
        format!("a{}@example.com", "𝐚".repeat(63)),
    ];
    let shapes = SHAPES.iter().map(|&shape| shape.to_owned());
    let all = listed.chain(keys).chain(paths).chain(logins).chain(far).chain(shapes);
    all.map(|sample| sample.replace('§', RANDOM)).collect()
}

/// A few samples in a row, some with a joint put in or in place of a character.
fn drawn(samples: &[String], rng: &mut fastrand::Rng) -> String {
    let mut text = String::new();
    for _ in 0..rng.usize(1..5) {
        text += JOINTS[rng.usize(..JOINTS.len())];
        for character in samples[rng.usize(..samples.len())].chars() {
            let draw = rng.u8(..80);
            if draw < 2 {
                text += JOINTS[rng.usize(..JOINTS.len())];
            }
            if draw > 0 {
                text.push(character);
            }
        }
    }
    text
}

#[test]
fn skipping_words_loses_no_secret() {
    let settings = toml::from_str("rules = [{ name = 'own', pattern = '(?i)pin' }]").unwrap();
    let redactor = Redactor::new(&settings).unwrap();
    let samples = samples();
    let mut rng = fastrand::Rng::with_seed(1);
    let mixed: Vec<_> = (0..10_000).map(|_| drawn(&samples, &mut rng)).collect();
    let mut rules = BTreeSet::new();
    for text in samples.iter().chain(&mixed) {
        let secrets = redactor.secrets_among(text, |at| every_word(text, at));
        assert_eq!(redactor.secrets(text), secrets, "{text}");
        rules.extend(secrets.into_iter().map(|(_, rule)| rule));
    }
    for (rule, ..) in DETECTORS {
        assert!(rules.contains(rule.name()), "no sample has a {}", rule.name());
    }
}

#[test]
fn words_are_found_whole_across_blocks() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let run = |_| ["a", "-", " ", "é"][rng.usize(..4)].repeat([1, 2, 7, 63, 64, 65][rng.usize(..6)]);
        let text: String = (0..8).map(run).collect();
        let words = std::iter::successors(every_word(&text, 0), |word| every_word(&text, word.end));
        assert!(Words::new(&text, 0).eq(words), "{text}");
    }
}
