//! Looks for many strings in one pass over a text.

use std::ops::Range;

use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::noncontiguous::NFA;

/// Only so much of each is indexed, so that a long one costs no more than itself.
const PREFIX: usize = 64;

pub(crate) struct Needles {
    needles: Vec<String>,
    prefixes: NFA,
}

impl Needles {
    /// `None` if there are too many to index, which takes gigabytes of them.
    pub(crate) fn new(needles: Vec<String>) -> Option<Self> {
        let prefixes = needles.iter().map(|needle| &needle.as_bytes()[..needle.len().min(PREFIX)]);
        Some(Self { prefixes: NFA::new(prefixes).ok()?, needles })
    }

    /// Every occurrence, overlapping ones too: which needle it is, and where.
    pub(crate) fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, Range<usize>)> {
        // It fails only for searches that are anchored or that leave out overlaps.
        let starts = self.prefixes.try_find_overlapping_iter(text.into()).into_iter().flatten();
        starts.filter_map(move |found| {
            let index = found.pattern().as_usize();
            let span = found.start()..found.start() + self.needles[index].len();
            (text.get(span.clone())? == self.needles[index]).then_some((index, span))
        })
    }
}

/// Whether `span` of `text` has no letter, digit or underscore against either end.
pub(crate) fn is_token(text: &str, span: &Range<usize>) -> bool {
    let wordy = |c: char| c.is_alphanumeric() || c == '_';
    !text[..span.start].ends_with(wordy) && !text[span.end..].starts_with(wordy)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn it_finds_what_trying_every_place_does(
            needles in prop::collection::vec("(a{62})?[aé]{1,4}", 0..5),
            text in "[aéb]{0,8}(a{62})?[aéb]{0,8}",
        ) {
            let mut expected = Vec::new();
            for (index, needle) in needles.iter().enumerate() {
                let starts = text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(needle));
                expected.extend(starts.map(|at| (index, at)));
            }
            let needles = Needles::new(needles).unwrap();
            let mut found: Vec<_> = needles.find(&text).map(|(index, span)| (index, span.start)).collect();
            found.sort_unstable();
            prop_assert_eq!(found, expected);
        }
    }
}
