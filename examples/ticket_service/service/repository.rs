//! A bare git repository, and how the gate names and versions what is in it.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use readfirst::{BoxError, ResourceType, Scope, Version};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

#[derive(Clone)]
pub struct Repository(pub PathBuf);

impl Repository {
    pub async fn create(path: &Path) -> Result<Self> {
        let repository = Self(path.into());
        repository.git(&["init", "--bare", "--initial-branch=main"], "").await?;
        Ok(repository)
    }

    pub async fn search(&self, text: &str) -> Result<Vec<String>> {
        let found = self
            .git(&["grep", "--no-color", "-InF", "-e", text, "main", "--"], "")
            .await?
            .unwrap_or_default();
        Ok(found.lines().take(50).map(|line| line.trim_start_matches("main:").into()).collect())
    }

    pub async fn file(&self, path: &str) -> Result<String> {
        self.git(&["cat-file", "blob", &format!("main:{path}")], "").await?.context("there is no such file")
    }

    /// Commits one file on top of `parent`. Git refuses if that would lose a commit of `branch`.
    pub async fn commit(
        &self,
        branch: &str,
        parent: Option<&str>,
        message: &str,
        path: &str,
        text: &str,
    ) -> Result<()> {
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let from = parent.map(|parent| format!("from refs/heads/{parent}^0\n")).unwrap_or_default();
        let (who, message, text) = ("Ticket service <tickets@localhost>", data(message), data(text));
        let stream = format!(
            "commit refs/heads/{branch}\ncommitter {who} now\n{message}{from}M 644 inline {path}\n{text}"
        );
        let imported = self.git(&["fast-import", "--quiet", "--date-format=now"], &stream).await?;
        imported.map(drop).with_context(|| format!("{branch} already exists"))
    }

    async fn version(&self, revision: &str) -> Result<Option<Version>, BoxError> {
        let object = self.git(&["rev-parse", "--verify", "--quiet", revision], "").await?;
        Ok(Some(object.map_or(Version::Absent, |object| Version::new(object.trim()))))
    }

    /// What git printed, or `None` for its exit code 1, which means "no".
    pub async fn git(&self, arguments: &[&str], input: &str) -> Result<Option<String>> {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.0).args(arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut git = git.spawn().context("cannot run git; is it installed?")?;
        git.stdin.take().context("git has no input")?.write_all(input.as_bytes()).await?;
        let output = git.wait_with_output().await?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8(output.stdout)?)),
            Some(1) => Ok(None),
            _ => bail!("{}", String::from_utf8_lossy(&output.stderr).trim()),
        }
    }
}

/// Files on `main`, versioned by their blob. Only plain paths get past here to git.
pub struct Files(pub Repository);

impl ResourceType for Files {
    async fn canonical(&self, path: &str, _: &Scope) -> Result<String, BoxError> {
        let plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if path.split('/').all(plain) { Ok(path.into()) } else { Err("a path looks like src/lib.rs".into()) }
    }

    async fn version(&self, path: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        self.0.version(&format!("main:{path}")).await
    }
}

/// Branches under `fix/`, versioned by their commit.
pub struct Branches(pub Repository);

impl ResourceType for Branches {
    async fn canonical(&self, name: &str, _: &Scope) -> Result<String, BoxError> {
        let plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
        match name.strip_prefix("fix/") {
            Some(slug) if (1..=60).contains(&slug.len()) && slug.chars().all(plain) => Ok(name.into()),
            _ => Err("a branch is named fix/ and then up to 60 small letters, digits and hyphens".into()),
        }
    }

    async fn version(&self, name: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        self.0.version(&format!("refs/heads/{name}")).await
    }
}
