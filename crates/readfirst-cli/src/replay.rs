use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use readfirst::replay::{Gap, Refusal, Replay, Report, documents};
use serde_json::{Value, json};

use crate::Outcome;
use crate::input::{self, at};
use crate::output::{Output, brief, share};

const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// How many undeclared tools are counted by name. Models invent names without end.
const MAX_GAPS: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The TOML manifest that declares the tools
    #[arg(long, value_name = "MANIFEST")]
    tools: PathBuf,
    /// Also print each refusal, as the model would have been told it
    #[arg(long, conflicts_with = "json")]
    explain: bool,
    /// Transcripts: one conversation, or one a line. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(crate) fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let (replay, progress) = (manifest(&args.tools)?, input::progress(&args.files)?);
    let mut summary = Summary::default();
    for file in &args.files {
        let before = summary.all.runs;
        for document in documents(input::open(file, &progress)?) {
            let (line, document) = document.map_err(|error| at(file, error.line, error.problem))?;
            let list = document.as_array().filter(|items| items.first().is_some_and(is_conversation));
            for (position, conversation) in (1..).zip(list.map_or(std::slice::from_ref(&document), |all| all))
            {
                let which = list.map(|_| format!("conversation {position}: ")).unwrap_or_default();
                let locate = |problem: &dyn Display| at(file, line, format!("{which}{problem}"));
                let report = replay.run(conversation).map_err(|error| locate(&error))?;
                let number = Value::from(list.map_or(line, |_| position));
                let run = conversation.get("id").filter(|id| !id.is_null()).unwrap_or(&number);
                for refusal in &report.refusals {
                    if out.json {
                        progress.suspend(|| out.line(as_json(file, run, refusal)));
                    } else if args.explain {
                        progress.suspend(|| out.line(locate(refusal)));
                    }
                }
                summary.add(&report, conversation["success"].as_bool());
            }
        }
        ensure!(summary.all.runs > before, at(file, 1, "there is no conversation here"));
    }
    progress.finish_and_clear();
    if !out.json {
        summary.print_refusals(out);
    }
    summary.print_gaps(out);
    Ok(Outcome::of(summary.findings))
}

/// Tells a list of conversations from a list of messages.
fn is_conversation(item: &Value) -> bool {
    let has = |key| item.get(key).is_some();
    item.is_array()
        || (["messages", "input", "contents"].into_iter().any(has) && !has("role") && !has("type"))
}

fn manifest(path: &Path) -> Result<Replay> {
    let (mut file, mut text) =
        (input::open(path, &ProgressBar::hidden())?.take(MAX_MANIFEST_BYTES), String::new());
    let read = file.read_to_string(&mut text);
    ensure!(file.limit() > 0, "{}: a manifest must be smaller than 4 MiB", path.display());
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Replay::from_manifest(&text).map_err(|error| at(path, error.line, error.problem))
}

fn as_json(file: &Path, run: &Value, Refusal { call, tool, error, .. }: &Refusal) -> String {
    let (file, tool, code) = (json!(file.to_string_lossy()), json!(tool), error.code());
    format!(r#"{{"file": {file}, "run": {run}, "call": {call}, "tool": {tool}, "code": "{code}"}}"#)
}

#[derive(Default)]
struct Summary {
    all: Runs,
    /// The runs that say whether they succeeded, by what they say.
    labelled: BTreeMap<bool, Runs>,
    calls: usize,
    causes: BTreeMap<(String, &'static str), Cause>,
    gaps: BTreeMap<(String, Gap), usize>,
    unpaired: usize,
    findings: bool,
}

#[derive(Default)]
struct Runs {
    runs: usize,
    affected: usize,
}

#[derive(Default)]
struct Cause {
    calls: usize,
    ran: usize,
    runs: usize,
}

impl Summary {
    fn add(&mut self, report: &Report, success: Option<bool>) {
        let labelled = success.map(|success| self.labelled.entry(success).or_default());
        for group in labelled.into_iter().chain([&mut self.all]) {
            group.runs += 1;
            group.affected += usize::from(!report.refusals.is_empty());
        }
        let mut counted = BTreeSet::new();
        for Refusal { tool, error, ran, .. } in &report.refusals {
            let cause = self.causes.entry((tool.clone(), error.code())).or_default();
            cause.calls += 1;
            cause.ran += usize::from(*ran);
            cause.runs += usize::from(counted.insert((tool, error.code())));
        }
        for open in &report.unevaluated {
            let mut key = (brief(&open.tool), open.gap.clone());
            if self.gaps.len() >= MAX_GAPS && !self.gaps.contains_key(&key) {
                key.0 = "(others)".into();
            }
            *self.gaps.entry(key).or_default() += 1;
        }
        self.calls += report.calls;
        self.unpaired += report.unpaired;
        self.findings |= !report.is_clean();
    }

    fn print_refusals(&self, out: &mut Output) {
        let mut causes: Vec<_> = self.causes.iter().collect();
        causes.sort_by_key(|(_, cause)| std::cmp::Reverse(cause.calls));
        if !causes.is_empty() {
            let rows = causes.iter().map(|((tool, code), Cause { calls, ran, runs })| {
                [tool.clone(), code.to_string(), calls.to_string(), ran.to_string(), runs.to_string()]
            });
            out.table(["TOOL", "CAUSE", "CALLS", "HAD RUN", "RUNS"], rows);
            out.line("");
        }
        let refused = self.causes.values().map(|cause| cause.calls).sum();
        out.line(format!("Calls refused: {}", share(refused, self.calls)));
        out.line(format!("Runs affected: {}", share(self.all.affected, self.all.runs)));
        for (success, Runs { runs, affected }) in self.labelled.iter().rev() {
            out.line(format!(
                "  {} runs: {}",
                if *success { "successful" } else { "failed" },
                share(*affected, *runs)
            ));
        }
    }

    fn print_gaps(&self, out: &mut Output) {
        for ((tool, gap), calls) in &self.gaps {
            out.remark(format!("Not evaluated: {tool}: {gap} (calls: {calls})"));
        }
        if self.unpaired > 0 {
            out.remark(format!("Not evaluated: results that answer no call: {}", self.unpaired));
        }
    }
}
