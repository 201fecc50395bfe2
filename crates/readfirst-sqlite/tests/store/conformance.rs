use std::path::PathBuf;

use readfirst::Id;
use readfirst::store::conformance;
use readfirst_sqlite::{Options, Sqlite};
use tempfile::TempDir;

fn new_path(folder: &TempDir) -> PathBuf {
    folder.path().join(Id::mint().to_string())
}

#[test]
fn it_keeps_the_promises_of_every_store() {
    let folder = TempDir::new().unwrap();
    conformance::check(|| Sqlite::open(new_path(&folder)).unwrap());
}

#[test]
fn it_keeps_the_promises_of_a_durable_store() {
    let folder = TempDir::new().unwrap();
    conformance::check_durable(|| {
        let path = new_path(&folder);
        move |lease| Sqlite::open_with(&path, Options::new().lease(lease)).unwrap()
    });
}
