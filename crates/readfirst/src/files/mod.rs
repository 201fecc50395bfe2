//! The built-in resource type: the files under one folder.

mod claim;
mod content;
mod root;
mod spelling;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::claim::Claims;
use self::root::Root;
use crate::data::BoxError;
use crate::data::resource::Version;
use crate::data::scope::Scope;
use crate::gate::builder::GateBuilder;
use crate::gate::runtime;
use crate::gate::types::ResourceType;

/// The files under one folder, as a [`ResourceType`] and as the way that tools reach them.
///
/// A file's id is its path from the root, with `/` between names and every link followed. Its
/// version is a hash of its bytes. A path that leads out of the root is refused.
///
/// Inside a tool, the methods reach only the files that the call names, and change one only while
/// it is as the model saw it. A call that names no file may read whatever its scope may. Outside a
/// tool they read anything under the root, and change nothing.
///
/// ```
/// use readfirst::{Files, Gate, Memory, tool, tools};
///
/// /// Read a text file.
/// #[tool(kind = "read", resource = "file:{path}")]
/// async fn read(#[state] files: &Files, path: &str) -> std::io::Result<String> {
///     files.read_to_string(path).await
/// }
///
/// /// Create a file, or replace all of one.
/// #[tool(kind = "write", resource = "file:{path}", needs = "full_or_absent", requires = "edit")]
/// async fn write(#[state] files: &Files, path: &str, text: &str) -> std::io::Result<()> {
///     files.write(path, text).await
/// }
///
/// # fn main() -> anyhow::Result<()> {
/// let gate = Gate::builder(Memory::new()).files(Files::open(".")?).tools(tools![read, write]).build()?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Files {
    root: Arc<Root>,
    max_bytes: u64,
}

impl Files {
    /// The files under the folder `root`.
    ///
    /// # Errors
    /// If it is not a folder that can be opened.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let root = Root::open(root).map_err(|error| about(root.display(), &error))?;
        Ok(Self { root: Arc::new(root), max_bytes: 1 << 30 })
    }

    /// The size of the largest file that may be read or changed. 1 GiB by default.
    #[must_use]
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// The bytes of a file.
    ///
    /// # Errors
    /// If `path` is out of reach, or is not a regular file that can be read.
    pub async fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.at(path, |files, claims, id| files.bytes(claims.readable(id)?)).await
    }

    /// The text of a file, with its line endings and any byte-order mark as they are.
    ///
    /// # Errors
    /// As for [`read`](Self::read), and if it is not UTF-8.
    pub async fn read_to_string(&self, path: &str) -> io::Result<String> {
        self.at(path, |files, claims, id| {
            String::from_utf8(files.bytes(claims.readable(id)?)?)
                .map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text"))
        })
        .await
    }

    /// The names in a folder, sorted. A folder's ends in `/`.
    ///
    /// # Errors
    /// If `path` is out of reach, or is not a folder that can be read.
    pub async fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.at(path, |files, claims, id| files.names(claims.readable(id)?)).await
    }

    /// The absolute path of a file, for another program. What that does with it is not checked.
    ///
    /// # Errors
    /// If `path` is out of reach.
    pub async fn locate(&self, path: &str) -> io::Result<PathBuf> {
        self.at(path, |files, claims, id| Ok(files.root.absolute(claims.readable(id)?))).await
    }

    /// Creates a file and any folders above it, or replaces one in a single step.
    ///
    /// # Errors
    /// If the call does not name it as one that it changes, it is no longer as the model saw it,
    /// or it is read-only or not a regular file.
    pub async fn write(&self, path: &str, contents: impl Into<Vec<u8>>) -> io::Result<()> {
        let contents = contents.into();
        self.at(path, move |files, claims, id| {
            let claim = claims.changeable(id)?;
            files.put(id, &contents, claim.expected())?;
            claim.left(content::version_of(&contents));
            Ok(())
        })
        .await
    }

    /// Deletes a file.
    ///
    /// # Errors
    /// If the call does not name it as one that it changes, it is no longer as the model saw it,
    /// or it is not a regular file.
    pub async fn remove(&self, path: &str) -> io::Result<()> {
        self.at(path, |files, claims, id| {
            let claim = claims.changeable(id)?;
            files.delete(id, claim.expected())?;
            claim.left(Version::Absent);
            Ok(())
        })
        .await
    }

    /// Moves a file, creating any folders above `to` and replacing a file that is there.
    ///
    /// # Errors
    /// As for [`remove`](Self::remove) on `from` and [`write`](Self::write) on `to`, and if the two
    /// are one file.
    pub async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let to = to.to_owned();
        self.at(from, move |files, claims, from| {
            let at_destination = |error| about(format_args!("cannot move it to {to}"), &error);
            let to = files.root.resolve(&to).map_err(at_destination)?;
            let (source, destination) =
                (claims.changeable(from)?, claims.changeable(&to).map_err(at_destination)?);
            let moved = files.confirm_file(from, source.expected())?;
            files.shift(from, &to, destination.expected()).map_err(at_destination)?;
            source.left(Version::Absent);
            destination.left(moved);
            Ok(())
        })
        .await
    }

    /// Does `work` on the id of `path`, for the current call.
    async fn at<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Self, &Claims, &str) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let claims = Claims::of_current_call(self)?;
        let done = self.blocking(path, move |files, path| work(files, &claims, &files.root.resolve(path)?));
        done.await.map_err(|error| about(path, &error))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Self, &str) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (files, path) = (self.clone(), path.to_owned());
        runtime::nearest().spawn_blocking(move || work(&files, &path)).await?
    }
}

impl ResourceType for Files {
    const IDS_ARE_PATHS: bool = true;

    async fn canonical(&self, id: &str, _: &Scope) -> Result<String, BoxError> {
        Ok(self.blocking(id, |files, path| files.root.resolve(path)).await?)
    }

    async fn version(&self, id: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        Ok(Some(self.blocking(id, Self::present).await?))
    }
}

impl GateBuilder {
    /// Makes `files` the resource type `file`, and the value of `#[state] files: &Files`.
    pub fn files(self, files: Files) -> Self {
        self.resource_type("file", files.clone()).state(files)
    }
}

fn about(subject: impl std::fmt::Display, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{subject}: {error}"))
}

/// `None` for something that does not exist.
fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
