//! Some volumes take several spellings of one name. The folder's own listing has the true one.

use std::io;
use std::path::Path;

use cap_fs_ext::MetadataExt;
use cap_std::fs::{Dir, Metadata};

use super::found;
use super::root::invalid;

/// How `folder` spells the `entry` that `name` has reached.
pub(super) fn on_disk(root: &Dir, folder: &Path, name: &str, entry: &Metadata) -> io::Result<String> {
    if is_only_spelling(root, folder, name)? {
        return Ok(name.to_owned());
    }
    let mut listed = Vec::new();
    for item in root.read_dir(folder)? {
        match item?.file_name().into_string() {
            Ok(other) if other == name => return Ok(other),
            other => listed.extend(other),
        }
    }
    let is_entry = |other: &str| {
        let other = root.symlink_metadata(folder.join(other));
        other.is_ok_and(|other| (other.dev(), other.ino()) == (entry.dev(), entry.ino()))
    };
    choose(name, &listed, is_entry).map(str::to_owned).ok_or_else(|| invalid("its folder does not list it"))
}

/// Saves listing the folder, where one look shows that it tells cases apart.
fn is_only_spelling(root: &Dir, folder: &Path, name: &str) -> io::Result<bool> {
    // Accents can be composed in two ways, and Windows has short names and ignores a final dot.
    if !name.is_ascii() || cfg!(windows) {
        return Ok(false);
    }
    let upper = name.to_ascii_uppercase();
    let other = if upper == name { name.to_ascii_lowercase() } else { upper };
    Ok(other == name || found(root.symlink_metadata(folder.join(other)))?.is_none())
}

// Identity comes last: hard links share one, and some network volumes give each spelling its own.
fn choose<'a>(name: &str, listed: &'a [String], is_entry: impl Fn(&str) -> bool) -> Option<&'a str> {
    let (names, folded) = (|| listed.iter().map(String::as_str), name.to_lowercase());
    names()
        .find(|other| *other == name)
        .or_else(|| names().find(|other| other.to_lowercase() == folded))
        .or_else(|| names().find(|other| is_entry(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listed_spelling_wins() {
        let listed = ["ReadMe", "README", "Notes", "cafe\u{301}"].map(String::from);
        assert_eq!(choose("README", &listed, |_| true), Some("README"));
        assert_eq!(choose("NOTES", &listed, |_| true), Some("Notes"));
        assert_eq!(choose("caf\u{e9}", &listed, |other| other.starts_with("caf")), Some("cafe\u{301}"));
        assert_eq!(choose("gone", &listed, |_| false), None);
    }
}
