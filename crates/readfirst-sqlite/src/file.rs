//! Finding, creating and connecting to the database file.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use readfirst::store::Identity;
use rusqlite::{Connection, OpenFlags};

use crate::error::{Error, Problem, Result};
use crate::options::Options;
use crate::tables::schema;

/// A file that holds the current schema.
pub(crate) struct Database {
    /// Absolute, so that SQLite cannot take it for a URI.
    path: PathBuf,
    pub(crate) options: Options,
}

impl Database {
    /// Also gives the connection for writing.
    pub(crate) fn open(path: &Path, options: Options) -> Result<(Self, Connection, Identity)> {
        if path == Path::new(":memory:") {
            return Err(Error::refused("it needs a file; for a store in memory, use readfirst::Memory"));
        }
        if options.create {
            create(path)?;
        } else if !path.try_exists()? {
            return Err(Problem::Missing.into());
        }
        let database = Self { path: fs::canonicalize(path)?, options };
        if !database.path.is_file() {
            return Err(Error::refused("it is not a file"));
        }
        let mut db = database.connect()?;
        if schema::version(&db)? == 0 && !options.create {
            return Err(Problem::Missing.into());
        }
        #[cfg(unix)]
        ["", "-wal", "-shm"].into_iter().try_for_each(|suffix| keep_private(&database.beside(suffix)))?;
        // A commit logs whole pages, and a small one touches three or four.
        db.execute_batch("PRAGMA page_size = 2048")?;
        database.use_wal(&db)?;
        db.execute_batch("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        let identity = schema::prepare(&mut db)?;
        // From here on the writer syncs the log itself, and only for the commits that need it.
        db.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;
             PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864",
        )?;
        Ok((database, db, identity))
    }

    pub(crate) fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(&self.path, flags)?;
        db.busy_timeout(self.options.busy_timeout)?;
        db.set_prepared_statement_cache_capacity(64);
        Ok(db)
    }

    /// The write-ahead log, to sync. SQLite locks the other two files, so closing this one is safe.
    pub(crate) fn wal(&self) -> io::Result<File> {
        OpenOptions::new().write(true).open(self.beside("-wal"))
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.clone();
        path.as_mut_os_string().push(suffix);
        path
    }

    fn use_wal(&self, db: &Connection) -> Result<()> {
        let asked = Instant::now();
        loop {
            let mode = db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0));
            match mode.map_err(Error::from) {
                Ok(mode) if mode == "wal" => return Ok(()),
                Ok(_) => return Err(Error::refused("its file system cannot hold a write-ahead log")),
                // When two connections switch at once, SQLite fails one without waiting.
                Err(error) if error.may_pass() && asked.elapsed() < self.options.busy_timeout => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(error) => return Err(error),
            }
        }
    }
}

fn create(path: &Path) -> io::Result<()> {
    // Closing a file drops every POSIX lock that the process has on it, so no other thread may
    // connect to the new file until it is closed here.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    unless(ErrorKind::AlreadyExists, options.write(true).create_new(true).open(path).map(drop))
}

#[cfg(unix)]
fn keep_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let tighten = |mode: u32| match mode & 0o077 {
        0 => Ok(()),
        _ => fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700)),
    };
    unless(ErrorKind::NotFound, fs::metadata(path).and_then(|file| tighten(file.permissions().mode())))
}

fn unless(harmless: ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}
