//! Tells a test process from a deployed one.

use std::path::Path;
use std::sync::LazyLock;

/// Cargo names a test or benchmark executable `name-<16 hex digits>`, and both cargo and nextest
/// run it with `CARGO_MANIFEST_DIR` set. `cargo run` sets the variable but drops the suffix, and a
/// deployed binary is not started by cargo at all.
pub(super) fn is_test_process() -> bool {
    static IS_TEST: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("CARGO_MANIFEST_DIR").is_some()
            && std::env::current_exe().is_ok_and(|path| has_hash(&path))
    });
    *IS_TEST
}

fn has_hash(executable: &Path) -> bool {
    let suffix = executable.file_stem().and_then(|stem| stem.to_str()?.rsplit_once('-'));
    suffix.is_some_and(|(_, hash)| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

#[test]
fn only_cargo_test_executables_are_recognised() {
    assert!(is_test_process());
    for deployed in
        ["/usr/bin/agent", "target/debug/my-agent", "/srv/0123456789abcdef", "/srv/deps/agent-1.2"]
    {
        assert!(!has_hash(Path::new(deployed)), "{deployed}");
    }
}
