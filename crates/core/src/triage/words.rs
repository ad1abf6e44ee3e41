//! Looks words up in short lists, which are written as one string with spaces between.

/// Whether a word is in a constant list, in any case. Nearly every word that is not costs one bit test.
macro_rules! among {
    ($word:expr, $list:expr) => {
        const { &$crate::triage::words::Sieve::new($list) }.has($word)
    };
}
pub(super) use among;

/// A list, and for each length the marks of its words' first and last letters.
pub(super) struct Sieve {
    list: &'static str,
    marks: [u64; 16],
}

impl Sieve {
    pub(super) const fn new(list: &'static str) -> Self {
        let bytes = list.as_bytes();
        let mut marks = [0; 16];
        let mut start = 0;
        let mut end = 0;
        while end < bytes.len() {
            end += 1;
            if end == bytes.len() || bytes[end] == b' ' {
                marks[(end - start) % 16] |= mark(bytes[start], bytes[end - 1]);
                start = end + 1;
            }
        }
        Self { list, marks }
    }

    #[inline]
    pub(super) fn has(&self, word: &str) -> bool {
        let (Some(&first), Some(&last)) = (word.as_bytes().first(), word.as_bytes().last()) else {
            return false;
        };
        self.marks[word.len() % 16] & mark(first, last) != 0 && is_among(word, self.list)
    }
}

/// A letter's low five bits are the same in either case.
const fn mark(first: u8, last: u8) -> u64 {
    1 << (((first & 31) + 5 * (last & 31)) % 64)
}

/// The same for a list that is chosen at run time.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    let word = word.as_bytes();
    let list = list.as_bytes();
    let Some(first) = word.first() else { return false };
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list).any(|at| {
        let end = at + word.len();
        (at == 0 || list[at - 1] == b' ')
            && list.get(end).is_none_or(|&after| after == b' ')
            && list
                .get(at..end)
                .is_some_and(|listed| listed.eq_ignore_ascii_case(word) && !listed.contains(&b' '))
    })
}

/// Whether `text` ends with `suffix`, in any case.
#[inline]
pub(super) fn ends_with(text: &str, suffix: &str) -> bool {
    text.len()
        .checked_sub(suffix.len())
        .is_some_and(|at| text.as_bytes()[at..].eq_ignore_ascii_case(suffix.as_bytes()))
}

#[test]
fn the_sieve_keeps_exactly_the_listed_words() {
    const LIST: &str = "a utf-8 __type Status a_word_longer_than_sixteen z";
    for word in LIST.split(' ') {
        assert!(among!(word, LIST) && among!(&word.to_uppercase(), LIST), "{word}");
    }
    for word in ["", " ", "a utf-8", "utf", "statuses", "Staxus", "é"] {
        assert!(!among!(word, LIST), "{word}");
    }
}
