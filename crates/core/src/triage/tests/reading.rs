//! Holds what is remembered of earlier texts to what a fresh reading says.

use fastrand::Rng;

use super::{configured, said};
use crate::triage::{Evidence, Reading, Readings, Triage, classify::rules::RULES};

const LINES: [&str; 9] = [
    include_str!("recalled.txt"),
    include_str!("reworded.txt"),
    include_str!("systems.txt"),
    include_str!("vendors.txt"),
    include_str!("hosts.txt"),
    include_str!("secrets.txt"),
    include_str!("harmless.txt"),
    include_str!("notations.txt"),
    TRAPS,
];
/// Numbers and ids in places where they are read, though they do not look it.
const TRAPS: &str = "bad Utf-8 in é1 é 2
    status: 404, then status 4040 and signal 9
    error E0308 and error AB-1234 in field 'a1'
    table ab12cd34_orders is odd, and so is table 1b12cd34.total
    error 1205 in request 3db2a4c19f0e77d1
    upload ended: 400 bad4a4c19f0e77d1
    the process ended with c0000005 after 12-05 or 1_3
    step 17-error of C:\\jobs(12)b.error
    OperationalError: 1045 (42000): sorry
    failed with -2147012894
    err\\u006fr 1\\u0032 and error 2\\u0038
    quota exceeded, try again in 200 seconds
    1日あたり quota exceeded
    wrong password from 10.5.7.8
    no space left on device in /data/user/0/app
    boom⏎    at render (main.ab12cdef.js:1:20)
    boom⏎    at 550e8400-e29b-41d4-a716-446655440000 (main.js:1:20)
    paid with 4111 1111 1111 1111 by +14155550142, token: HTTP 429";
const OWN_RULES: &str = r#"
    matches = [{ pattern = '\b7\d\b', code = "SEVENTIES", category = "network" }]
    redaction.rules = [{ name = "ticket", pattern = '\b2\d\d\b' }]
"#;

fn cases() -> Vec<String> {
    let captured = include_str!("captured.jsonl").lines().map(|line| {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        case["text"].as_str().unwrap().to_owned()
    });
    let lines = LINES.iter().flat_map(|file| file.lines()).map(|line| {
        let is_labelled = matches!(line.split(' ').nth(1), Some("A" | "B" | "C" | "<="));
        let text = if is_labelled {
            line.splitn(3, ' ').last().unwrap()
        } else {
            line
        };
        let text = text.trim().replace('⏎', "\n").replace(['«', '»'], "");
        text.replace("<N>", "ab12cd34ef").replace("<V>", "1205")
    });
    let cases = captured.chain(lines);
    cases
        .filter(|text| text.contains(|c: char| c.is_ascii_digit()))
        .collect()
}

/// The same length, with other values in some of its numbers and ids. `telling` has numbers that rules know.
fn mutate(text: &str, telling: &[&[u8]], rng: &mut Rng) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let one_in = rng.u8(1..4);
    for word in bytes.split_mut(|byte| !byte.is_ascii_alphanumeric()) {
        if !word.iter().any(u8::is_ascii_digit) || rng.u8(..one_in) > 0 {
            continue;
        }
        let is_id =
            word.len() >= 4 && word.iter().all(u8::is_ascii_hexdigit) && word.iter().any(u8::is_ascii_lowercase);
        let mut known = (0..8).map(|_| telling[rng.usize(..telling.len())]);
        match known.find(|known| known.len() == word.len()) {
            Some(known) if rng.bool() => word.copy_from_slice(known),
            _ if is_id => word.fill_with(|| rng.digit(16) as u8),
            _ => {
                let digits = word.iter_mut().filter(|byte| byte.is_ascii_digit());
                digits.for_each(|digit| *digit = rng.digit(10) as u8);
            }
        }
    }
    String::from_utf8(bytes).unwrap()
}

fn assert_read_alike(triage: &Triage, readings: &mut Readings, evidence: &Evidence<'_>) {
    let mut reading = Reading::new(triage, evidence, Some(readings));
    let remembered = (triage.judge_reading("", evidence, &mut reading), reading.fingerprint());
    let fresh = (triage.judge("", evidence), triage.fingerprint(evidence));
    assert_eq!(remembered, fresh, "{evidence:?}");
}

#[test]
fn other_numbers_are_read_as_if_nothing_were_remembered() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let triages = [configured(""), configured(OWN_RULES)];
    let spellings = RULES.spellings().map(|(spelling, _)| spelling);
    let mut telling: Vec<_> = spellings.filter(|word| word[0].is_ascii_digit()).collect();
    telling.sort_unstable();
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        for case in cases() {
            let triage = &triages[usize::from(rng.u8(..8) == 0)];
            let field = rng.u8(..6);
            let mut readings = Readings::default();
            // The case itself comes last, when what its mutants have left is most likely to be mistaken for it.
            let mutants: Vec<_> = (0..6).map(|_| mutate(&case, &telling, &mut rng)).collect();
            for text in mutants.iter().chain([&mutants[0], &case]) {
                let mut evidence = said("");
                match field {
                    0 => evidence.detail = text,
                    1 => evidence.log = text,
                    _ => evidence.message = text,
                }
                assert_read_alike(triage, &mut readings, &evidence);
            }
        }
    }
}

#[test]
fn a_cut_through_a_number_or_an_id_is_read_as_if_nothing_were_remembered() {
    let triage = configured("");
    let mut readings = Readings::default();
    let after_padding = |bytes: usize, text: &str| format!("{}{text}{}", " ".repeat(bytes), " ".repeat(bytes + 99));
    for status in ["9991", "9992", "4291", "5031"] {
        let text = after_padding(16 * 1024 - "HTTP 429".len(), &format!("HTTP {status}"));
        assert_read_alike(&triage, &mut readings, &said(&text));
    }
    for id in ["a1b2c3d4e5", "b2c3d4e5f6", "abc1d2e3f4", "fed1d2e3f4"] {
        let text = format!("odd{}{id}", " ".repeat(1024 - "oddabc".len()));
        assert_read_alike(&triage, &mut readings, &said(&text));
    }
}

#[test]
fn the_other_fields_tell_equal_texts_apart() {
    let triage = configured("");
    let mut readings = Readings::default();
    let changes: [fn(&mut Evidence<'_>); 6] = [
        |_| {},
        |evidence| evidence.http_status = 503,
        |evidence| evidence.code = "ECONNRESET",
        |evidence| evidence.error_type = "TimeoutError",
        |evidence| evidence.log = "no space left on device",
        |evidence| evidence.detail = "permission denied",
    ];
    for change in changes.repeat(3) {
        let mut evidence = said("job 17 went wrong");
        change(&mut evidence);
        assert_read_alike(&triage, &mut readings, &evidence);
    }
}

#[test]
fn an_error_that_repeats_with_other_numbers_is_remembered_once() {
    let triage = configured("");
    let mut readings = Readings::default();
    for n in 1100..1200 {
        let text = format!(
            "job {n}: shard {n} at 10.0.3.{} of 7f3a{n}c9e1d04b is off after {n}ms in 550e8400-e29b-41d4-a716-44665544{n}",
            n - 1000
        );
        assert_read_alike(&triage, &mut readings, &said(&text));
    }
    let [searches, fingerprints] = readings.counts();
    // A few of these numbers are codes wherever they stand.
    assert!(searches <= 5 && fingerprints == 1, "{searches} and {fingerprints}");
}

#[test]
fn errors_that_all_differ_take_bounded_memory() {
    let triage = configured("");
    let mut readings = Readings::default();
    for n in 0..8000 {
        let text = format!("x{n}");
        let evidence = said(&text);
        triage.judge_reading(
            "",
            &evidence,
            &mut Reading::new(&triage, &evidence, Some(&mut readings)),
        );
    }
    assert!((100_000..600_000).contains(&readings.bytes()), "{}", readings.bytes());
}
