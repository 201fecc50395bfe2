//! A coding agent's tools. Register them with `.files(Files::open(folder)?).tools(all())`.

use anyhow::{Result, ensure};
use readfirst::{Files, Tool, tool, tools};
use serde::{Deserialize, Serialize};

/// The capability that a scope needs in order to change files.
pub const EDIT: &str = "edit_files";

const PAGE_LINES: usize = 2_000;
const PAGE_BYTES: usize = 256 * 1024;

/// Every tool in this file.
pub fn all() -> Vec<Tool> {
    tools![read_file, write_file, edit_file, move_file, list_dir]
}

/// Some lines of a file. `Deserialize` lets a recorded conversation be replayed.
#[derive(Serialize, Deserialize)]
pub struct Page {
    skipped_lines: usize,
    shown_lines: usize,
    total_lines: usize,
    text: String,
}

/// Read a text file, or some of its lines.
#[tool(kind = "read", resource = "file:{path}", sees = |output, seen| {
    let first = output.skipped_lines;
    seen.own().lines(first..first + output.shown_lines, output.total_lines);
})]
pub async fn read_file(
    #[state] files: &Files,
    path: &str,
    /// The first line to show, counting from 1.
    offset: Option<usize>,
    /// The most lines to show. 2,000 by default.
    limit: Option<usize>,
) -> Result<Page> {
    let file = files.read_to_string(path).await?;
    let lines = || file.split_inclusive('\n');
    let total_lines = lines().count();
    let skipped_lines = offset.unwrap_or(1).saturating_sub(1).min(total_lines);
    let shown_lines = limit.unwrap_or(PAGE_LINES).min(total_lines - skipped_lines);
    let text: String = lines().skip(skipped_lines).take(shown_lines).collect();
    ensure!(text.len() <= PAGE_BYTES, "those lines hold over {PAGE_BYTES} bytes; ask for fewer");
    Ok(Page { skipped_lines, shown_lines, total_lines, text })
}

/// Create a file, or replace all of one. Read all of an existing file first.
#[tool(kind = "write", resource = "file:{path}", needs = "full_or_absent", requires = EDIT)]
pub async fn write_file(#[state] files: &Files, path: &str, content: &str) -> Result<()> {
    Ok(files.write(path, content).await?)
}

/// Replace one piece of text in a file. Read at least some of the file first.
#[tool(kind = "write", resource = "file:{path}", needs = "part", requires = EDIT)]
pub async fn edit_file(
    #[state] files: &Files,
    path: &str,
    /// The text to replace. It must occur exactly once.
    old: &str,
    new: &str,
) -> Result<()> {
    let text = files.read_to_string(path).await?;
    // Models write "\n" whatever the file has.
    let crlf = text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let fit =
        |piece: &str| if crlf { piece.replace("\r\n", "\n").replace('\n', "\r\n") } else { piece.into() };
    let (old, new) = (fit(old), fit(new));
    ensure!(!old.is_empty() && text.contains(&old), "{path} does not contain `old`");
    ensure!(text.find(&old) == text.rfind(&old), "`old` occurs more than once in {path}; give more of it");
    Ok(files.write(path, text.replacen(&old, &new, 1)).await?)
}

/// Move or rename a file. Read it first, and any file that it would replace.
#[tool(kind = "write", resource = ["file:{from}", "file:{to}"], needs = "full_or_absent", requires = EDIT)]
pub async fn move_file(#[state] files: &Files, from: &str, to: &str) -> Result<()> {
    Ok(files.rename(from, to).await?)
}

/// List a folder. The top one is ".", and a folder's name ends in "/".
// It names no resource, since a list of names shows no file.
#[tool(kind = "read")]
pub async fn list_dir(#[state] files: &Files, path: &str) -> Result<Vec<String>> {
    Ok(files.list(path).await?)
}
