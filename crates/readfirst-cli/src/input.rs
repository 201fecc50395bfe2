//! Opens the files that commands read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Less input than this is done before a bar could be read.
const LONG: u64 = 2 << 20;

/// A bar over the bytes of `files`, drawn only where standard error is a terminal.
pub(crate) fn progress(files: &[PathBuf]) -> Result<ProgressBar> {
    let total = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    if total < LONG {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    Ok(ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// The text of `path` as UTF-8. `-` is standard input.
pub(crate) fn open(path: &Path, progress: &ProgressBar) -> Result<impl BufRead + use<>> {
    let file: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?)
    };
    let text =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(progress.wrap_read(file));
    Ok(BufReader::with_capacity(64 << 10, text))
}

pub(crate) fn at(path: &Path, line: usize, problem: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{}:{line}: {problem}", path.display())
}
