//! Blocking reads and changes, by canonical id.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{File, Metadata, OpenOptions};
use cap_tempfile::TempFile;

use super::root::invalid;
use super::{Files, found};
use crate::data::resource::Version;

pub(super) fn version_of(contents: &[u8]) -> Version {
    Version::new(blake3::hash(contents))
}

impl Files {
    /// A file is versioned by its bytes, and a folder by the names in it.
    pub(super) fn present(&self, id: &str) -> io::Result<Version> {
        match self.entry(id)? {
            None => Ok(Version::Absent),
            Some(entry) if entry.is_dir() => {
                let names = blake3::hash(self.names(id)?.join("\0").as_bytes());
                Ok(Version::new(format_args!("folder-{names}")))
            }
            Some(entry) => {
                let file = self.reader(id, &entry)?;
                Ok(Version::new(blake3::Hasher::new().update_reader(file)?.finalize()))
            }
        }
    }

    pub(super) fn bytes(&self, id: &str) -> io::Result<Vec<u8>> {
        let entry = self.entry(id)?.ok_or_else(missing)?;
        let mut file = self.reader(id, &entry)?;
        let mut bytes = Vec::with_capacity(entry.len().try_into().unwrap_or_default());
        file.read_to_end(&mut bytes).map(|_| bytes)
    }

    pub(super) fn names(&self, id: &str) -> io::Result<Vec<String>> {
        if !self.entry(id)?.ok_or_else(missing)?.is_dir() {
            return Err(io::Error::new(ErrorKind::NotADirectory, "it is not a folder"));
        }
        let mut names = Vec::new();
        for item in self.root.dir.read_dir(id)? {
            let item = item?;
            let mark = if item.file_type()?.is_dir() { "/" } else { "" };
            names.push(format!("{}{mark}", item.file_name().display()));
        }
        names.sort_unstable();
        Ok(names)
    }

    pub(super) fn put(&self, id: &str, contents: &[u8], expected: Option<Version>) -> io::Result<()> {
        self.check_size(contents.len() as u64)?;
        let Some(old) = self.replaceable(id)? else {
            self.confirm(id, expected)?;
            return self.create(id, contents);
        };
        let (folder, name) = id.rsplit_once('/').unwrap_or((".", id));
        let folder = self.root.dir.open_dir(folder)?;
        let mut new = TempFile::new(&folder)?;
        inherit(new.as_file(), &old)?;
        new.write_all(contents)?;
        new.as_file().sync_data()?;
        self.confirm(id, expected)?;
        new.replace(name)
    }

    pub(super) fn delete(&self, id: &str, expected: Option<Version>) -> io::Result<()> {
        self.confirm_file(id, expected)?;
        self.root.dir.remove_file(id)
    }

    pub(super) fn shift(&self, from: &str, to: &str, expected: Option<Version>) -> io::Result<()> {
        if from == to {
            return Err(invalid("that is the same file"));
        }
        self.replaceable(to)?;
        self.confirm(to, expected)?;
        self.make_folders(to)?;
        self.root.dir.rename(from, &self.root.dir, to)?;
        // Between two hard links to one file, a rename succeeds and does nothing.
        if self.root.dir.symlink_metadata(from).is_ok_and(|left| is_linked(&left)) {
            self.root.dir.remove_file(from)?;
        }
        Ok(())
    }

    /// [`confirm`](Self::confirm), for what must be a regular file.
    pub(super) fn confirm_file(&self, id: &str, expected: Option<Version>) -> io::Result<Version> {
        regular(&self.entry(id)?.ok_or_else(missing)?)?;
        self.confirm(id, expected)
    }

    /// The present version, unless another was `expected`.
    fn confirm(&self, id: &str, expected: Option<Version>) -> io::Result<Version> {
        let now = self.present(id)?;
        if expected.is_some_and(|expected| expected != now) {
            return Err(io::Error::other("something else has just changed it; read it again"));
        }
        Ok(now)
    }

    // Exclusive, so that nothing is lost to a file that has just appeared under any spelling.
    fn create(&self, id: &str, contents: &[u8]) -> io::Result<()> {
        self.make_folders(id)?;
        let mut file = self.root.dir.open_with(id, OpenOptions::new().write(true).create_new(true))?;
        let written = file.write_all(contents).and_then(|()| file.sync_data());
        written.inspect_err(|_| _ = self.root.dir.remove_file(id))
    }

    fn make_folders(&self, id: &str) -> io::Result<()> {
        id.rsplit_once('/').map_or(Ok(()), |(folder, _)| self.root.dir.create_dir_all(Path::new(folder)))
    }

    // Renaming over a file ignores its permissions, so they are asked here.
    fn replaceable(&self, id: &str) -> io::Result<Option<Metadata>> {
        let Some(entry) = self.entry(id)? else { return Ok(None) };
        regular(&entry)?;
        if entry.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        self.root.dir.open_with(id, without_waiting().write(true))?;
        Ok(Some(entry))
    }

    fn reader(&self, id: &str, entry: &Metadata) -> io::Result<io::Take<File>> {
        regular(entry)?;
        let file = self.root.dir.open_with(id, without_waiting().read(true))?;
        let opened = file.metadata()?;
        regular(&opened)?;
        self.check_size(opened.len())?;
        Ok(file.take(self.max_bytes.saturating_add(1)))
    }

    fn entry(&self, id: &str) -> io::Result<Option<Metadata>> {
        found(self.root.dir.symlink_metadata(id))
    }

    fn check_size(&self, bytes: u64) -> io::Result<()> {
        if bytes > self.max_bytes {
            let problem = format!("it has {bytes} bytes, and the limit is {}", self.max_bytes);
            return Err(io::Error::new(ErrorKind::FileTooLarge, problem));
        }
        Ok(())
    }
}

/// A pipe or a link may have taken the file's place since it was looked at.
fn without_waiting() -> OpenOptions {
    OpenOptions::new().follow(FollowSymlinks::No).nonblock(true).clone()
}

fn regular(entry: &Metadata) -> io::Result<()> {
    match entry {
        entry if entry.is_file() => Ok(()),
        entry if entry.is_dir() => Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder, not a file")),
        _ => Err(invalid("it is not a regular file")),
    }
}

fn is_linked(entry: &Metadata) -> bool {
    cap_fs_ext::MetadataExt::nlink(entry) > 1
}

fn inherit(new: &File, old: &Metadata) -> io::Result<()> {
    // Only a privileged process may give a file away. Any other keeps what it can.
    #[cfg(unix)]
    for (owner, group) in
        [(None, Some(cap_std::fs::MetadataExt::gid(old))), (Some(cap_std::fs::MetadataExt::uid(old)), None)]
    {
        let _ = std::os::unix::fs::fchown(new, owner, group);
    }
    new.set_permissions(old.permissions())
}

fn missing() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "it does not exist")
}
