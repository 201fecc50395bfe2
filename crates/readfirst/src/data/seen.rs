//! How a `sees` hook, or the host, says what the model was shown.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::resource::{Resource, Version};

/// Collects what a result shows.
///
/// A read shows all of its own resources unless [`own`](Self::own) says otherwise.
///
/// ```
/// # use readfirst::{Resource, Seen};
/// # fn hook(seen: &mut Seen) {
/// seen.own().lines(0..50, 200);                        // one page of the file it was asked for
/// seen.record(Resource::new("order", 42)).version(7);  // a whole record inside a search result
/// # }
/// ```
#[derive(Debug, Default)]
pub struct Seen {
    pub(crate) own: Option<Sighting>,
    pub(crate) others: Vec<(Resource, Sighting)>,
}

impl Seen {
    /// How the result shows the resources that the call itself names.
    pub fn own(&mut self) -> &mut Sighting {
        self.own.get_or_insert_default()
    }

    /// The result shows `resource`: in full, unless the [`Sighting`] is narrowed.
    pub fn record(&mut self, resource: impl Into<Resource>) -> &mut Sighting {
        &mut self.others.push_mut((resource.into(), Sighting::default())).1
    }

    /// The result shows each of `resources` in full.
    pub fn records(&mut self, resources: impl IntoIterator<Item: Into<Resource>>) {
        for resource in resources {
            self.record(resource);
        }
    }
}

/// How much of one resource was shown, and in which state.
#[derive(Debug, Clone, Default)]
pub struct Sighting {
    pub(crate) extent: Extent,
    pub(crate) version: Option<Version>,
    pub(crate) value: Option<String>,
}

impl Sighting {
    /// Only the items in `range` of `total`, counting from zero. Pages of one version add up.
    pub fn page(&mut self, range: Range<usize>, total: usize) -> &mut Self {
        self.span(range, total, false)
    }

    /// Like [`page`](Self::page), for the lines of a text.
    pub fn lines(&mut self, range: Range<usize>, total: usize) -> &mut Self {
        self.span(range, total, true)
    }

    /// Some of it: a summary, a few fields, a matching line.
    pub fn part(&mut self) -> &mut Self {
        self.extent = Extent::Part;
        self
    }

    /// A view with something withheld, which reading again would not reveal.
    pub fn redacted(&mut self) -> &mut Self {
        self.extent = Extent::Redacted;
        self
    }

    /// None of it: the result only mentions it, or counts it.
    pub fn nothing(&mut self) -> &mut Self {
        self.extent = Extent::Nothing;
        self
    }

    /// That it does not exist.
    pub fn absent(&mut self) -> &mut Self {
        self.version = Some(Version::Absent);
        self
    }

    /// The version that was shown. Where a `ResourceType` gives versions, use the same tokens.
    pub fn version(&mut self, token: impl std::fmt::Display) -> &mut Self {
        self.version = Some(Version::new(token));
        self
    }

    /// The value that a `check` gets for this resource, in place of the call's whole result.
    pub fn value(&mut self, value: &impl Serialize) -> &mut Self {
        self.value = serde_json::to_string(value).ok();
        self
    }

    fn span(&mut self, range: Range<usize>, total: usize, lines: bool) -> &mut Self {
        let (start, end, total) = (range.start as u64, range.end.min(total) as u64, total as u64);
        self.extent = match (start, end) {
            (0, end) if end == total => Extent::Full,
            (start, end) if start >= end => Extent::Nothing,
            _ => Extent::Page { start, end, total, lines },
        };
        self
    }
}

/// How much of a resource one result showed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Extent {
    /// All of it.
    #[default]
    Full,
    /// One page.
    Page {
        /// The first item shown, counting from zero.
        start: u64,
        /// The first item after the page.
        end: u64,
        /// How many items the resource has.
        total: u64,
        /// Whether the items are lines.
        lines: bool,
    },
    /// Some of it, in no particular place.
    Part,
    /// A view with something withheld.
    Redacted,
    /// None of it.
    Nothing,
}
