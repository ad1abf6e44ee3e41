//! The names that tell of a secret.

use std::ops::Range;

use super::scan::word_before;
use crate::triage::words::{among, ends_with};

/// How sure a name makes it that its value is a secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name {
    /// Even a plain word is.
    Password,
    /// Errors use the word for other things too, as in "unexpected token: while".
    Token,
    /// Only a long, random value is.
    Key,
    /// Its value runs to the end of the line.
    Cookie,
    /// A number with at least so many digits is.
    Number(usize),
}

// Each of these lists holds the last part of a name: `db_password` tells, and `password_length` does not.
const PASSWORDS: &str = "password passwords passwd passphrase pass pwd pword requirepass masterauth storepass keypass \
    sshpass mnemonic identified passwort";
const TOKENS: &str = "token secret apikey authorization credential credentials creds jwt";
const KEYS: &str =
    "key keys tokens secrets sig signature auth hmac sessid sessionid jsessionid phpsessid sid appid code";
const COOKIES: &str = "cookie cookies";
const SHORT_NUMBERS: &str = "cvv cvc pin otp totp passcode";
const LONG_NUMBERS: &str = "phone telephone tel mobile msisdn fax ssn iban passport pan";
/// These leave the telling to the part before them, as in `password_confirmation`.
const QUALIFIERS: &str = "confirmation confirm repeat again hash digest value base plain raw header data number";

const SECRET_KEY_KINDS: &str = "api access secret private account auth signing encryption subscription master license \
    client app application shared";
const PUBLIC_KINDS: &str = "pad eos bos unk sep cls mask stop start end next last max min per page pagination \
    continuation cancellation sync idempotency cache partition primary foreign sort routing row object public dedup \
    unexpected error status";

const LISTS: [&str; 7] = [
    PASSWORDS,
    TOKENS,
    KEYS,
    COOKIES,
    SHORT_NUMBERS,
    LONG_NUMBERS,
    QUALIFIERS,
];

/// For the last three letters of every telling name, one bit.
static ENDINGS: [u32; 1024] = triples(3..usize::MAX, 0);
/// The same for the names of three or four letters.
static SHORT_ENDINGS: [u32; 1024] = triples(3..5, 0);
/// For the three letters before the last two of every other name, one bit.
static EARLIER_LETTERS: [u32; 1024] = triples(5..usize::MAX, 2);

/// Marks the three letters before the last `skipped` in each name of one of these lengths.
const fn triples(lengths: Range<usize>, skipped: usize) -> [u32; 1024] {
    let mut table = [0; 1024];
    let mut list = 0;
    while list < LISTS.len() {
        let bytes = LISTS[list].as_bytes();
        let mut start = 0;
        let mut end = 0;
        while end <= bytes.len() {
            if end == bytes.len() || bytes[end] == b' ' {
                if lengths.start <= end - start && end - start < lengths.end {
                    let first = end - skipped - 3;
                    table[row(bytes[first], bytes[first + 1])] |= 1 << (bytes[first + 2] & 31);
                }
                start = end + 1;
            }
            end += 1;
        }
        list += 1;
    }
    table
}

#[inline]
fn has(table: &[u32; 1024], first: u8, second: u8, third: u8) -> bool {
    table[row(first, second)] & (1 << (third & 31)) != 0
}

/// A letter's low five bits are the same in either case.
const fn row(first: u8, second: u8) -> usize {
    (first & 31) as usize * 32 + (second & 31) as usize
}

/// Rules out nearly every other word with one look-up.
#[inline]
pub(super) fn may_tell(word: &[u8]) -> bool {
    match *word {
        [.., b'p' | b'P', b'w' | b'W'] => true,
        [.., a, b, c, b'0'..=b'9'] | [.., a, b, c] => has(&ENDINGS, a, b, c),
        _ => false,
    }
}

/// Whether `word` is a name that tells of a secret.
#[inline(always)]
pub(super) fn tells(text: &str, word: Range<usize>) -> bool {
    let bytes = &text.as_bytes()[word.clone()];
    may_tell(bytes) && ends_like_a_name(bytes) && name_at(text, word).is_some()
}

/// Rules out the words of stack frames that share only three letters with a name, as `Request` does with `digest`.
#[inline]
fn ends_like_a_name(word: &[u8]) -> bool {
    match *word {
        [.., b'p' | b'P', b'w' | b'W'] => true,
        [.., a, b, c, d, e] if e.is_ascii_alphabetic() => {
            has(&SHORT_ENDINGS, c, d, e) || has(&EARLIER_LETTERS, a, b, c)
        }
        _ => true,
    }
}

/// What the name at `word` tells. The word before it may belong to it, as in "API key".
pub(super) fn name_at(text: &str, word: Range<usize>) -> Option<Name> {
    let (mut rest, mut last) = split_last(&text[word.clone()]);
    let qualifier = last;
    let is_qualified = among!(last, QUALIFIERS);
    if is_qualified {
        (rest, last) = split_last(rest);
    }
    let follows_a_word =
        matches!(text.as_bytes()[..word.start], [.., letter, b' ' | b'.'] if letter.is_ascii_alphabetic());
    if last.is_empty() && follows_a_word {
        last = word_before(text, word.start);
    }
    let kind = || match split_last(rest).1 {
        "" if follows_a_word => word_before(text, word.start),
        kind => kind,
    };
    let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| ends_with(last, suffix));
    if among!(last, PASSWORDS) || among!(last, "pw") || ends(&["password", "passwd"]) {
        Some(Name::Password)
    } else if among!(last, TOKENS) || ends(&["token", "secret", "apikey", "secretkey", "accesskey", "privatekey"]) {
        (!among!(split_last(rest).1, PUBLIC_KINDS)).then_some(Name::Token)
    } else if among!(last, "key keys") && among!(kind(), SECRET_KEY_KINDS) {
        Some(Name::Token)
    } else if among!(last, "code") && among!(kind(), "verification otp mfa security pin recovery") {
        Some(Name::Number(3))
    } else if among!(last, KEYS) {
        (!among!(kind(), PUBLIC_KINDS)).then_some(Name::Key)
    } else if among!(last, COOKIES) {
        Some(Name::Cookie)
    } else if among!(last, SHORT_NUMBERS) {
        Some(Name::Number(3))
    } else {
        let is_account = among!(qualifier, "number") && among!(last, "card account routing security");
        (is_account || among!(last, LONG_NUMBERS)).then_some(Name::Number(7))
    }
}

/// Splits `db_password2` or `dbPassword` into `db` and `password`.
pub(super) fn split_last(name: &str) -> (&str, &str) {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let bytes = name.as_bytes();
    let starts_part = |&at: &usize| {
        !bytes[at - 1].is_ascii_alphabetic() || (bytes[at - 1].is_ascii_lowercase() && bytes[at].is_ascii_uppercase())
    };
    name.split_at((1..bytes.len()).rev().find(starts_part).unwrap_or(0))
}

pub(super) fn is_secret_attribute(name: &str) -> bool {
    among!(name, "auth") || name_at(name, 0..name.len()).is_some_and(|name| name != Name::Key)
}

#[test]
fn the_quick_looks_lose_no_name() {
    let listed = LISTS.iter().flat_map(|list| list.split(' '));
    let mut told = 0;
    for name in listed.chain(["pw", "secretkey", "accesskey", "privatekey"]) {
        for lead in ["", "my", "my_db_", "password_", "api ", "card "] {
            for end in ["", "2", "_"] {
                for text in [
                    format!("{lead}{name}{end}"),
                    format!("{lead}{name}{end}").to_uppercase(),
                ] {
                    let word = text.find(' ').map_or(0, |space| space + 1)..text.len();
                    let plainly = may_tell(text[word.clone()].as_bytes()) && name_at(&text, word.clone()).is_some();
                    assert_eq!(tells(&text, word), plainly, "{text}");
                    told += usize::from(plainly);
                }
            }
        }
    }
    assert!(told > 500, "{told}");
}
