//! The two forms of output: a line of JSON for each refusal, or a summary.

use std::collections::BTreeMap;
use std::{fmt, io};

use serde_json::json;

use crate::desk::Run;

pub fn write_refusals(out: &mut impl io::Write, file: &str, run: &Run) -> io::Result<()> {
    for (index, call) in run.calls.iter().enumerate() {
        if let Some(refusal) = &call.refusal {
            let (file, id, tool, code) = (json!(file), &run.id, json!(call.tool), refusal.code());
            writeln!(
                out,
                r#"{{"file": {file}, "run": {id}, "call": {index}, "tool": {tool}, "code": "{code}"}}"#
            )?;
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Summary {
    pub domains: BTreeMap<String, Tally>,
    pub malformed: usize,
}

#[derive(Default)]
pub struct Tally {
    calls: usize,
    refusals: BTreeMap<(&'static str, String), usize>,
    /// Of the writes that the backend rejected, those that the gate stopped.
    pub stopped: Share,
    /// Of the successful runs, those where the gate refused a write that had run.
    pub hindered: Share,
    /// The same, of the failed runs.
    caught: Share,
}

#[derive(Default, Clone, Copy)]
pub struct Share {
    pub part: u32,
    pub whole: u32,
}

impl Share {
    fn count(&mut self, is_part: bool) {
        self.part += u32::from(is_part);
        self.whole += 1;
    }
}

impl Summary {
    pub fn add(&mut self, domain: &str, run: &Run) {
        let tally = self.domains.entry(domain.into()).or_default();
        let mut lost_a_write = false;
        for call in &run.calls {
            tally.calls += 1;
            if let Some(refusal) = &call.refusal {
                *tally.refusals.entry((refusal.code(), call.tool.clone())).or_default() += 1;
            }
            match call.accepted.filter(|_| call.writes) {
                Some(true) => lost_a_write |= call.refusal.is_some(),
                Some(false) => tally.stopped.count(call.refusal.is_some()),
                None => {}
            }
        }
        if run.success { &mut tally.hindered } else { &mut tally.caught }.count(lost_a_write);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (domain, Tally { calls, refusals, stopped, hindered, caught }) in &self.domains {
            let (runs, refused) = (hindered.whole + caught.whole, refusals.values().sum::<usize>());
            writeln!(f, "{domain}: {runs} runs, {calls} calls, {refused} refused")?;
            for ((code, tool), count) in refusals {
                writeln!(f, "{count:>6}  {code:<18} {}", tool.escape_debug())?;
            }
            writeln!(f, "  writes that the backend rejected, stopped before the call: {stopped}")?;
            writeln!(f, "  successful runs that lose a write that had run: {hindered}")?;
            writeln!(f, "  failed runs that lose a write that had run: {caught}\n")?;
        }
        if self.domains.is_empty() { writeln!(f, "no runs") } else { Ok(()) }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = 100.0 * f64::from(self.part) / f64::from(self.whole.max(1));
        write!(f, "{} of {} ({percent:.1}%)", self.part, self.whole)
    }
}
