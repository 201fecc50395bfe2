//! A server of a test's own, to stop, crash and reconfigure.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Server {
    pub url: String,
    /// Holds `data`, the server's directory.
    pub home: PathBuf,
    script: Child,
}

impl Server {
    pub fn launch() -> Self {
        let scripts =
            Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|dir| dir.join(".ci/with-postgres"));
        // The server lives until this process closes the pipe that `cat` reads, or dies.
        let mut script = Command::new(scripts.into_iter().find(|script| script.exists()).unwrap())
            .args(["sh", "-c", r#"echo "$READFIRST_POSTGRES_URL"; echo "$READFIRST_POSTGRES_HOME"; cat"#])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
        let mut line = || lines.next().expect("the server did not start").unwrap();
        Self { url: line(), home: line().into(), script }
    }

    /// Stops it with no warning, losing the log that it had not yet written.
    pub fn crash(&self) {
        self.control(&["stop", "--mode", "immediate"]);
    }

    /// Starts it again, with `-c name=value` settings.
    pub fn start(&self, settings: &str) {
        self.control(&["start", "--options", settings]);
    }

    fn control(&self, arguments: &[&str]) {
        let status = Command::new(self.home.join("ctl")).args(arguments).status().unwrap();
        assert!(status.success(), "{}", std::fs::read_to_string(self.home.join("log")).unwrap());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.script.wait();
    }
}
