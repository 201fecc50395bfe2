use std::fs;
use std::sync::Barrier;

use readfirst::store::Store;
use readfirst_sqlite::{Problem, Sqlite};

use crate::sample::{all_rows, begin, files, place, sql};

#[test]
fn open_existing_creates_nothing() {
    let (folder, path) = place();
    let error = Sqlite::open_existing(&path).unwrap_err();
    assert!(matches!(error.problem, Problem::Missing));
    assert!(error.to_string().contains("audit.db"), "{error}");
    assert!(files(&folder).is_empty());

    fs::write(&path, "").unwrap();
    assert!(matches!(Sqlite::open_existing(&path).unwrap_err().problem, Problem::Missing));
    assert_eq!(fs::read(&path).unwrap(), b"");

    let identity = Sqlite::open(&path).unwrap().identity();
    assert_eq!(Sqlite::open_existing(&path).unwrap().identity(), identity);
}

#[test]
fn another_programs_database_is_refused_untouched() {
    for setup in ["CREATE TABLE calls (x)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"] {
        let (folder, path) = place();
        sql(&path).execute_batch(setup).unwrap();
        let look = || (fs::read(&path).unwrap(), fs::metadata(&path).unwrap().permissions(), files(&folder));
        let before = look();
        assert!(matches!(Sqlite::open(&path).unwrap_err().problem, Problem::Foreign), "{setup}");
        assert!(look() == before, "{setup}");
    }
}

#[test]
fn a_newer_schema_is_refused_by_its_version() {
    let (_folder, path) = place();
    drop(Sqlite::open(&path).unwrap());
    sql(&path).pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&path).unwrap();

    let error = Sqlite::open(&path).unwrap_err();
    assert!(matches!(error.problem, Problem::Newer { found: 99, known: 1 }));
    assert!(error.to_string().contains("version 99"), "{error}");
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn what_cannot_be_a_store_is_refused_with_the_cause() {
    let (folder, path) = place();
    let text = "Notes from Tuesday.\n".repeat(100);
    fs::write(&path, &text).unwrap();
    let cases = [
        (path.clone(), "not a database"),
        (folder.path().into(), "not a file"),
        (folder.path().join("no/such.db"), "os error"),
        (":memory:".into(), "readfirst::Memory"),
        ("".into(), "os error"),
    ];
    for (path, cause) in cases {
        let error = Sqlite::open(path).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}

#[test]
fn openers_who_race_to_create_it_get_one_store() {
    for _ in 0..5 {
        let ((_folder, path), start) = (place(), Barrier::new(8));
        let open = || {
            start.wait();
            Sqlite::open(&path).unwrap().identity()
        };
        let identities =
            std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(open)).map(|one| one.join().unwrap()));
        assert_eq!(identities, [identities[0]; 8]);
    }
}

#[test]
fn each_store_has_a_secret_of_its_own() {
    let [first, second] = [place(), place()].map(|(_folder, path)| Sqlite::open(path).unwrap().identity());
    assert_ne!(first.secret, second.secret);
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_the_files() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, path) = place();
    let modes = || -> Vec<_> {
        files(&folder).iter().map(|file| file.metadata().unwrap().permissions().mode() & 0o777).collect()
    };
    let store = Sqlite::open(&path).unwrap();
    begin(&store, "a:1").await;
    assert_eq!(modes(), [0o600; 3]);
    drop(store);

    // As a restored backup would be.
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    let store = Sqlite::open(&path).unwrap();
    assert_eq!(modes(), [0o600; 3]);
    assert_eq!(all_rows(&store).await.len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_and_its_target_are_one_store() {
    let (folder, path) = place();
    let (store, link) = (Sqlite::open(&path).unwrap(), folder.path().join("file:link?mode=memory"));
    std::os::unix::fs::symlink(&path, &link).unwrap();
    begin(&Sqlite::open(link).unwrap(), "a:1").await;
    assert_eq!(all_rows(&store).await.len(), 1);
}
