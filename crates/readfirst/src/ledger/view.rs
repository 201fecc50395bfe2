//! What the model has been shown of one state of one resource.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::data::id::Id;
use crate::data::record::{Ground, Source, is_default};
use crate::data::resource::Version;
use crate::data::seen::Extent;
use crate::data::text::list;
use crate::data::time::{Seq, Timestamp};

const FEW_PARTS: usize = 64;
const MAX_PARTS: usize = 4096;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct View {
    /// Empty once every result that showed it has been forgotten.
    pub(crate) parts: SmallVec<[Part; 1]>,
    /// `None` if it was dated by another store, so that only its version can vouch for it.
    pub(crate) at: Option<Seq>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) version: Option<Version>,
    /// A later result gave another version. That tells where no resource type can.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) superseded: bool,
    /// It counts for turns numbered above this.
    #[serde(skip)]
    pub(crate) stamp: u64,
    /// The trace's own write that last moved it forward.
    #[serde(skip)]
    pub(crate) moved_by: Option<Id>,
}

/// One result's share in a view.
#[derive(Debug, Clone, Serialize, Deserialize)]
// A damaged key must not read as one left out, which for `extent` means a full read.
#[serde(deny_unknown_fields)]
pub(crate) struct Part {
    pub(crate) call: Id,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) extent: Extent,
    pub(crate) read_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) by_host: bool,
    /// It was a page, and is full only together with the view's other joint parts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) joint: bool,
    /// The tool's place in the registry.
    #[serde(skip)]
    pub(crate) tool: Option<u32>,
}

impl View {
    pub(crate) fn new(part: Part, at: Seq, version: Option<Version>) -> Self {
        Self { parts: smallvec![part], at: Some(at), version, superseded: false, stamp: 0, moved_by: None }
    }

    pub(crate) fn is_forgotten(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether it differs from the version that the resource has `now`, or nothing can vouch for it.
    pub(crate) fn is_outdated(&self, now: Option<&Version>) -> bool {
        now.map_or(self.at.is_none() || self.superseded, |now| self.version.as_ref() != Some(now))
    }

    /// What has not been shown, in words, or `None` if all of it has.
    #[inline]
    pub(crate) fn missing(&self) -> Option<String> {
        let whole = self.parts.iter().any(|part| matches!(part.extent, Extent::Full));
        if whole || self.version == Some(Version::Absent) { None } else { self.gaps() }
    }

    #[cold]
    fn gaps(&self) -> Option<String> {
        let mut pages: Vec<_> = self.pages().collect();
        pages.sort_unstable();
        let Some(&(_, _, total, lines)) = pages.first() else {
            let redacted = self.parts.iter().any(|part| part.extent == Extent::Redacted);
            return Some(
                if redacted { "what was withheld from the result" } else { "the rest of it" }.into(),
            );
        };
        let (mut gaps, mut reached) = (Vec::new(), 0);
        for (start, end) in pages.iter().map(|page| (page.0, page.1)).chain([(total, total)]) {
            if start > reached {
                gaps.push(format!("{}–{start}", reached + 1));
            }
            reached = reached.max(end);
        }
        let unit = if lines { "lines" } else { "items" };
        (!gaps.is_empty()).then(|| format!("{unit} {} of {total}", list(gaps, "and")))
    }

    fn pages(&self) -> impl Iterator<Item = (u64, u64, u64, bool)> {
        self.parts.iter().filter_map(|part| match part.extent {
            Extent::Page { start, end, total, lines } => Some((start, end, total, lines)),
            _ => None,
        })
    }

    /// Adds what an `earlier` view showed, if nothing tells their states apart.
    #[cold]
    pub(crate) fn add(&mut self, earlier: &Self) {
        let totals = |view: &Self| view.pages().next().map(|(_, _, total, lines)| (total, lines));
        let resized = totals(self).zip(totals(earlier)).is_some_and(|(now, then)| now != then);
        if resized || earlier.version != self.version || earlier.is_outdated(self.version.as_ref()) {
            return;
        }
        // A repeat is worth keeping while there is room, since the newer result may be taken back.
        let repeated = |old: &&Part| {
            earlier.parts.len() >= FEW_PARTS
                && self.parts.iter().any(|new| new.extent == old.extent && new.tool == old.tool)
        };
        let kept: Vec<_> = earlier.parts.iter().filter(|old| !repeated(old)).cloned().collect();
        if kept.len() < MAX_PARTS {
            self.parts.insert_many(0, kept);
            self.moved_by = earlier.moved_by;
        }
    }

    /// Follows the trace's own write. Pages lose their places, since the write may have moved them.
    pub(crate) fn move_forward(&mut self, write: Id, at: Seq, version: Option<&Version>) {
        if self.pages().next().is_some() {
            std::hint::cold_path();
            let joint = self.parts.iter().all(|part| part.extent != Extent::Full) && self.missing().is_none();
            for part in self.parts.iter_mut().filter(|part| matches!(part.extent, Extent::Page { .. })) {
                (part.extent, part.joint) = (if joint { Extent::Full } else { Extent::Part }, joint);
            }
        }
        // With no new version the old one stays, so that a compare-and-set fails safely.
        if version.is_some() {
            self.version = version.cloned();
        }
        (self.at, self.moved_by) = (Some(at), Some(write));
    }

    pub(crate) fn drop_parts(&mut self, dropped: impl Fn(&Part) -> bool) {
        if self.parts.iter().any(|part| part.joint && dropped(part)) {
            for part in self.parts.iter_mut().filter(|part| part.joint) {
                (part.extent, part.joint) = (Extent::Part, false);
            }
        }
        self.parts.retain(|part| !dropped(part));
    }

    #[inline]
    pub(crate) fn ground(&self) -> Ground {
        Ground {
            source: if self.parts.iter().any(|part| part.by_host) { Source::Host } else { Source::Tool },
            calls: match &self.parts[..] {
                [only] => [only.call].into(),
                parts => parts.iter().map(|part| part.call).collect(),
            },
            at: self.at.unwrap_or_default(),
            version: self.version.clone(),
        }
    }
}
