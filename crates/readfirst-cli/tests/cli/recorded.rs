//! Real models' runs and real clients' transcripts, which are kept beside the repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{command, run};

const DOMAINS: [&str; 7] = ["airline", "banking", "retail", "slack", "telecom", "travel", "workspace"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn files(folder: &str) -> Vec<PathBuf> {
    let paths =
        fs::read_dir(root().join("../shared").join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).collect()
}

fn replay(domain: &str) -> Command {
    let mut command = command(root());
    command.args(["replay", "--tools", &format!("examples/manifests/{domain}.toml")]);
    command
}

#[test]
fn every_example_manifest_loads() {
    for domain in DOMAINS {
        let text = fs::read_to_string(root().join(format!("examples/manifests/{domain}.toml"))).unwrap();
        assert_eq!(readfirst::replay::Replay::from_manifest(&text).err(), None, "{domain}");
    }
}

#[test]
#[ignore = "needs ../shared/runs and python3"]
fn replay_agrees_with_the_reference_on_every_call() {
    let (mut runs, mut refusals) = (0, 0);
    for domain in DOMAINS {
        let files = files(&format!("runs/{domain}"));
        let reference =
            run(Command::new("python3").arg(root().join("../shared/runs/reference.py")).args(&files));
        let ours = run(replay(domain).arg("--json").args(&files));
        assert_eq!((reference.code, &*ours.err), (0, ""), "{domain}: {}", reference.err);
        assert_eq!(ours.out, reference.out, "{domain}");
        runs += files.iter().map(|file| fs::read_to_string(file).unwrap().lines().count()).sum::<usize>();
        refusals += ours.out.lines().count();
    }
    assert_eq!((runs, refusals), (1789, 65));
}

#[test]
#[ignore = "needs ../shared/transcripts"]
fn every_transcript_is_read() {
    run(replay("retail").args(files("transcripts"))).says(1, "Runs affected: 0 of 172");
}

/// Feeds `input` to `command` ten times over, and holds its peak memory to that after the first.
#[cfg(target_os = "linux")]
fn assert_flat(command: &mut Command, input: &[u8], words: &str) {
    use std::io::Write;
    use std::process::Stdio;

    let mut child = command.arg("-").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, status) = (child.stdin.take().unwrap(), format!("/proc/{}/status", child.id()));
    let feed = |_| {
        stdin.write_all(input).unwrap();
        let status = fs::read_to_string(&status).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse().unwrap()
    };
    let peaks: Vec<u64> = (0..10).map(feed).collect();
    drop(stdin);
    let out = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(out.contains(words), "{out}");
    assert!(peaks[9] < peaks[0] + 4096, "peaks in kB: {peaks:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs ../shared/runs, and a minute"]
async fn memory_is_flat_on_ten_times_all_the_runs() {
    let files = DOMAINS.iter().flat_map(|domain| files(&format!("runs/{domain}")));
    let runs = files.map(|file| fs::read(file).unwrap()).collect::<Vec<_>>().concat();
    assert_flat(&mut replay("retail"), &runs, " of 17890 ");
    let export = crate::support::export().await;
    let copies = runs.len() / export.len();
    let passed = format!("passed; traces: {}", 10 * copies);
    assert_flat(command(root()).arg("verify"), export.repeat(copies).as_bytes(), &passed);
}
