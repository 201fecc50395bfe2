//! Judges exports by what their rows show, and not by what the gate concluded.

use std::io::BufRead;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::evidence::{Evidence, was_absent};
use super::verdict::{Fault, Lack, Tally, Verdict};
use super::{Header, VERSION};
use crate::data::Map;
use crate::data::id::Id;
use crate::data::record::Target;
use crate::data::resource::{Needs, Resource};
use crate::data::row::{Row, Status};
use crate::data::text::clip;
use crate::documents::{InputError, documents};
use crate::gate::context::FORGET;
use crate::gate::path::{CANCELLED, NEVER_RUN};

/// Whether every write that ran had its read, in one export or several joined together.
///
/// A read counts if its row comes earlier in the export, belongs to an earlier turn, shows enough
/// of the resource, and was not forgotten. Other traces' writes are not in an export, so a read
/// that they made stale is not found out. An export is not signed: a forged read passes.
///
/// # Errors
/// If `exports` is empty, or a line of it is not a header or a row.
pub fn verify(exports: impl BufRead) -> Result<Verdict, InputError> {
    let mut faults = Vec::new();
    let tally = verify_each(exports, |fault| faults.push(fault))?;
    Ok(Verdict { tally, faults })
}

/// [`verify`], handing over each fault as it is found, so that memory does not grow with the file.
///
/// # Errors
/// As for `verify`.
pub fn verify_each(exports: impl BufRead, mut found: impl FnMut(Fault)) -> Result<Tally, InputError> {
    let (mut tally, mut open) = (Tally::default(), None::<Export>);
    for document in documents(exports) {
        let (line, document) = document?;
        let version = &document["readfirst_export"];
        if version.is_null() {
            let export = open.as_mut().ok_or_else(|| {
                InputError::new(
                    line,
                    "this is not a readfirst export, which starts with a `readfirst_export` header",
                )
            })?;
            export.take(line, &parse(line, "row", document)?, &mut tally, &mut found)?;
        } else if *version == VERSION {
            let header = parse(line, "header", document)?;
            let next =
                Export { line, header, rows: 0, evidence: Evidence::default(), unknown: Map::default() };
            open.replace(next).and_then(Export::close).into_iter().for_each(&mut found);
            tally.traces += 1;
        } else {
            let problem =
                format!("this export has version {version}, and this release reads version {VERSION}");
            return Err(InputError::new(line, clip(&problem, 300)));
        }
    }
    open.ok_or_else(|| InputError::new(1, "there is no export here"))?.close().into_iter().for_each(found);
    Ok(tally)
}

fn parse<T: DeserializeOwned>(line: usize, what: &str, document: Value) -> Result<T, InputError> {
    serde_path_to_error::deserialize(document).map_err(|error| {
        InputError::new(line, format!("this is not an export's {what}: {}", clip(&error.to_string(), 300)))
    })
}

struct Export {
    line: usize,
    header: Header,
    rows: usize,
    evidence: Evidence,
    /// The arguments of each unknown write that had its reads, by key and resource.
    unknown: Map<(Id, Resource), String>,
}

impl Export {
    fn take(
        &mut self,
        line: usize,
        row: &Row,
        tally: &mut Tally,
        found: &mut impl FnMut(Fault),
    ) -> Result<(), InputError> {
        self.rows += 1;
        let own = row.origin.trace == self.header.trace;
        if own {
            self.evidence.meet(row);
        }
        if own && wrote(row) {
            self.judge(line, row, tally, found);
        }
        // A `(forget)` that succeeded is the host's: no tool can have that name.
        if own && row.tool == FORGET && row.status == Status::Succeeded {
            let forget = serde_json::from_str(&row.arguments)
                .map_err(|_| InputError::new(line, "this row does not say what was forgotten"))?;
            self.evidence.forget(line, row, forget);
        }
        self.evidence.learn(line, row, own);
        Ok(())
    }

    fn judge(&mut self, line: usize, row: &Row, tally: &mut Tally, found: &mut impl FnMut(Fault)) {
        tally.writes += 1;
        if row.origin.ungrounded {
            tally.ungrounded += 1;
            return;
        }
        let needed: Vec<&Target> =
            row.targets.iter().filter(|target| target.needs != Needs::Nothing).collect();
        let (unknown, mut created) =
            (row.end.as_ref().is_some_and(|end| end.status == Status::Unknown), false);
        for &target in &needed {
            let attempt = (row.key, target.resource.clone());
            // An identical retry rests on the reads of its first attempt.
            let retries = self.unknown.get(&attempt) == Some(&row.arguments);
            match self.evidence.lack(row, target).filter(|_| !retries).or_else(|| admitted(row, target)) {
                None if unknown => _ = self.unknown.insert(attempt, row.arguments.clone()),
                None => {}
                Some(_) if target.needs == Needs::FullOrAbsent && was_absent(target) => created = true,
                Some(code) => {
                    let (call, tool) = (row.id, row.tool.to_string());
                    found(Fault::BlindWrite { line, call, tool, resource: attempt.1, code });
                }
            }
        }
        tally.needed_nothing += usize::from(needed.is_empty());
        tally.created += usize::from(created);
    }

    fn close(self) -> Option<Fault> {
        let (line, expected, found) = (self.line, self.header.rows, self.rows);
        (expected != found).then_some(Fault::WrongCount { line, expected, found })
    }
}

/// Rows do not show that a read's reply was never delivered, or came after the write was sent. So
/// the gate's word is taken against a write, though never for it.
fn admitted(row: &Row, target: &Target) -> Option<Lack> {
    match row.warning.as_deref()? {
        _ if target.ground.is_some() => None,
        "not_read" => Some(Lack::NotRead),
        "read_in_same_turn" => Some(Lack::ReadInSameTurn),
        _ => None,
    }
}

/// A write is taken to have run unless every part of its row says that it did not.
fn wrote(row: &Row) -> bool {
    let stopped = row.end.as_ref().is_some_and(|end| match end.status {
        _ if end.status != row.status || row.late.is_some() => false,
        Status::Refused | Status::Shadowed | Status::Held => end.code.is_some(),
        Status::Failed => [CANCELLED, NEVER_RUN].contains(&end.text.as_str()),
        _ => false,
    });
    !stopped && (row.kind.writes() || row.changed().next().is_some())
}
