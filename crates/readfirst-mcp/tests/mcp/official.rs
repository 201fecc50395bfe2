//! The example server, as a process, under the protocol's own TypeScript client.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const CLIENT: &str = "@modelcontextprotocol/client@2.6.0";

fn example() -> PathBuf {
    let examples = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    let server = examples.join(format!("mcp_server{}", std::env::consts::EXE_SUFFIX));
    assert!(server.exists(), "run `cargo build -p readfirst-mcp --example mcp_server` first");
    server
}

async fn succeed(command: &mut Command) {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
#[ignore = "needs node 20 and the npm registry"]
async fn the_typescript_client_is_refused_recovers_and_confirms() {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mcp-client");
    std::fs::create_dir_all(&home).unwrap();
    succeed(
        Command::new("npm")
            .args(["install", "--ignore-scripts", "--no-audit", CLIENT, "--prefix"])
            .arg(&home),
    )
    .await;
    std::fs::write(home.join("client.mjs"), include_str!("client.mjs")).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let mut server = Command::new(example());
    let mut server =
        server.arg(folder.path()).arg("0").stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();

    for target in [example().as_os_str(), url.as_ref()] {
        for revision in ["2026-07-28", "legacy"] {
            for name in ["notes", "draft"] {
                std::fs::write(folder.path().join(name), "one").unwrap();
            }
            succeed(
                Command::new("node")
                    .arg(home.join("client.mjs"))
                    .arg(target)
                    .arg(folder.path())
                    .arg(revision),
            )
            .await;
            assert_eq!(std::fs::read_to_string(folder.path().join("notes")).unwrap(), "two");
            assert!(!folder.path().join("draft").exists());
        }
    }
}
