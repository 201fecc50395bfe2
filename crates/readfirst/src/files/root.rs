//! From a path as anyone spells it to the one id of the file that it reaches.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::{found, spelling};

/// As on Linux.
const MAX_LINKS: u32 = 40;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug)]
pub(super) struct Root {
    /// Every access goes through this handle, which cannot reach outside whatever is renamed.
    pub(super) dir: Dir,
    real: PathBuf,
    /// The root as the host spelled it, which may pass through links.
    given: PathBuf,
}

impl Root {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let (real, given) = (path.canonicalize()?, std::path::absolute(path)?);
        Ok(Self { dir: Dir::open_ambient_dir(&real, ambient_authority())?, real, given })
    }

    pub(super) fn absolute(&self, id: &str) -> PathBuf {
        self.real.iter().chain(Path::new(id)).collect()
    }

    /// The id of `path`, which need not exist. The root's own is `.`.
    pub(super) fn resolve(&self, path: &str) -> io::Result<String> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(invalid("a path has at most 4,096 bytes, and no NUL"));
        }
        let mut walk = Walk { root: self, names: Vec::new(), missing: 0, links: 0 };
        walk.follow(Path::new(path))?;
        Ok(walk.id())
    }
}

// cap-std's own `canonicalize` takes neither a missing file nor a link with an absolute target.
struct Walk<'a> {
    root: &'a Root,
    names: Vec<String>,
    /// How many of the last names do not exist.
    missing: usize,
    links: u32,
}

impl Walk<'_> {
    fn follow(&mut self, mut path: &Path) -> io::Result<()> {
        if path.is_absolute() {
            let inside = path.strip_prefix(&self.root.real).or_else(|_| path.strip_prefix(&self.root.given));
            path = inside.map_err(|_| outside())?;
            self.names.clear();
        }
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    self.names.pop().ok_or_else(outside)?;
                    self.missing = self.missing.saturating_sub(1);
                }
                Component::Normal(name) => {
                    self.enter(
                        name.to_str().ok_or_else(|| invalid("it leads to a name that is not UTF-8"))?,
                    )?;
                }
                Component::RootDir | Component::Prefix(_) => return Err(outside()),
            }
        }
        Ok(())
    }

    fn enter(&mut self, name: &str) -> io::Result<()> {
        if cfg!(windows) && name.contains(':') {
            return Err(invalid("it names a data stream, not a file"));
        }
        if self.missing == 0 {
            let (dir, folder) = (&self.root.dir, PathBuf::from(self.id()));
            match found(dir.symlink_metadata(folder.join(name)))? {
                Some(entry) if entry.is_symlink() => return self.follow_link(&folder.join(name)),
                Some(entry) => {
                    self.names.push(spelling::on_disk(dir, &folder, name, &entry)?);
                    return Ok(());
                }
                None => {}
            }
        }
        self.missing += 1;
        self.names.push(name.to_owned());
        Ok(())
    }

    fn follow_link(&mut self, link: &Path) -> io::Result<()> {
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(invalid("it passes through too many links, or a loop of them"));
        }
        self.follow(&self.root.dir.read_link_contents(link)?)?;
        match self.missing {
            0 => Ok(()),
            _ => Err(invalid(&format!("it is a link to {}, which does not exist", self.id()))),
        }
    }

    fn id(&self) -> String {
        if self.names.is_empty() { ".".into() } else { self.names.join("/") }
    }
}

fn outside() -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, "it leads outside the folder that these tools work in")
}

pub(super) fn invalid(problem: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, problem)
}
