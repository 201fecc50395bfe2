use std::fmt;

use serde::Serialize;

use crate::data::id::Id;
use crate::data::resource::Resource;

/// What [`verify`](super::verify) found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// What it looked at.
    pub tally: Tally,
    /// What is wrong, in the order of the file.
    pub faults: Vec<Fault>,
}

/// How much a file of exports holds, and how many of its writes were excused a read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Exports.
    pub traces: usize,
    /// Writes whose body ran, however it ended.
    pub writes: usize,
    /// Those of them that program code made, through `Gate::ungrounded`.
    pub ungrounded: usize,
    /// Those that declare that they need nothing.
    pub needed_nothing: usize,
    /// Those that may create, and whose row says that an unread resource was absent.
    pub created: usize,
}

/// One reason that an export does not pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "fault", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// A write ran without its read.
    BlindWrite {
        /// The line of its row.
        line: usize,
        /// Its id.
        call: Id,
        /// Its tool.
        tool: String,
        /// What it had not read.
        resource: Resource,
        /// In what way.
        code: Lack,
    },
    /// Rows have been removed or added since the export was made.
    WrongCount {
        /// The line of its header.
        line: usize,
        /// How many rows the header counts.
        expected: usize,
        /// How many follow it.
        found: usize,
    },
}

/// How a write's read falls short. Each is named after the refusal that it calls for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lack {
    /// No earlier result that was still in context showed the resource.
    NotRead,
    /// It was shown only in the write's own turn, or a later one.
    ReadInSameTurn,
    /// Only some of it was shown.
    PartialRead,
}

impl Verdict {
    /// Whether the exports are whole, and every write that ran had its read.
    #[must_use]
    pub fn is_clean(&self) -> bool {
        self.faults.is_empty()
    }
}

impl Fault {
    /// The line of the file that it is about, counting from 1.
    #[must_use]
    pub fn line(&self) -> usize {
        let (Self::BlindWrite { line, .. } | Self::WrongCount { line, .. }) = self;
        *line
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.tally)?;
        self.faults.iter().try_for_each(|fault| write!(f, "\n- line {}: {fault}", fault.line()))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { traces, writes, ungrounded, needed_nothing, created } = self;
        write!(
            f,
            "traces: {traces}, writes that ran: {writes} (ungrounded: {ungrounded}, needing nothing: \
             {needed_nothing}, creating: {created})"
        )
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BlindWrite { call, tool, resource, code, .. } => {
                let lack = match code {
                    Lack::NotRead => "had not been read",
                    Lack::ReadInSameTurn => "had not been read in an earlier turn",
                    Lack::PartialRead => "had been read only in part",
                };
                write!(f, "{tool} ran although {resource} {lack} (call {call})")
            }
            Self::WrongCount { expected, found, .. } => {
                write!(
                    f,
                    "the export is cut off or edited: its header counts {expected} rows, and it has {found}"
                )
            }
        }
    }
}
