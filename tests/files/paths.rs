use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use readfirst::{Files, ResourceType};
use serde_json::json;

use crate::project::{Project, agent, failed, ran, refused};

#[tokio::test]
async fn every_spelling_is_one_file() {
    let project = Project::new();
    project.save("a/b/other", "");
    symlink("f", project.path("near")).unwrap();
    symlink("../../near", project.path("a/b/far")).unwrap();
    symlink(project.path("f"), project.path("a/absolute")).unwrap();
    symlink("a/b", project.path("deep")).unwrap();
    let absolute = project.path("f");
    for spelling in ["./a/../f", "missing/../f", "near", "a//b/far", "a/absolute", "deep/../../f"] {
        project.save("f", "theirs");
        ran(project.read(spelling).await);
        ran(project.write(absolute.to_str().unwrap(), spelling).await);
        assert_eq!(project.text("f"), spelling);
    }
    ran(project.write("near", "through the link").await);
    assert!(project.path("near").is_symlink());
    assert_eq!(project.text("f"), "through the link");
    ran(project.write("deep/new", "one").await);
    ran(project.edit("a/b/new", "one", "two").await);
}

#[tokio::test]
async fn a_root_behind_a_link_answers_to_both_its_names() {
    let project = Project::new();
    let alias = project.outer.path().join("alias");
    symlink("project", &alias).unwrap();
    let files = Files::open(&alias).unwrap();
    for root in [alias.clone(), alias.canonicalize().unwrap()] {
        assert_eq!(files.canonical(root.join("f").to_str().unwrap(), &agent()).await.unwrap(), "f");
    }
    assert_eq!(files.locate("a/../f").await.unwrap(), alias.canonicalize().unwrap().join("f"));
    assert!(Files::open(project.path("missing")).unwrap_err().to_string().contains("missing"));
}

#[tokio::test]
async fn nothing_outside_the_root_is_reached_or_created() {
    let project = Project::new();
    let old = project.outer.path().join("project-old");
    fs::create_dir(&old).unwrap();
    fs::write(old.join("f"), "secret").unwrap();
    symlink(&old, project.path("out")).unwrap();
    symlink("../project-old/f", project.path("relative")).unwrap();
    symlink(old.join("new"), project.path("dangling-out")).unwrap();
    symlink("nowhere", project.path("dangling")).unwrap();
    symlink("loop", project.path("loop")).unwrap();
    let (sibling, long) = (old.join("f"), "a/".repeat(3000));
    let paths = [
        sibling.to_str().unwrap(),
        "../f",
        "new/../../f",
        "out/f",
        "out/new",
        "relative",
        "dangling-out",
        "dangling",
        "dangling/f",
        "loop",
        "nul\0",
        &long,
    ];
    for path in paths {
        refused(project.read(path).await, "invalid_resource");
        refused(project.write(path, "mine").await, "invalid_resource");
    }
    failed(project.call("list_dir", json!({"path": "out"})).await, "outside");
    let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
    assert_eq!([project.outer.path(), &old, &project.path("")].map(count), [2, 1, 5]);
    assert_eq!(fs::read_to_string(sibling).unwrap(), "secret");
}

#[tokio::test]
async fn a_scope_judges_where_a_link_leads() {
    let mut project = Project::new();
    project.save("private/key", "secret");
    project.save("src/a", "");
    symlink("../private", project.path("src/link")).unwrap();
    project.trace =
        project.trace.gate().trace(agent().only_reads(["file:src/**"]).only_writes(["file:src/**"]));
    refused(project.read("src/link/key").await, "out_of_scope");
    refused(project.write("src/link/new", "").await, "out_of_scope");
    failed(project.call("list_dir", json!({"path": "src/link"})).await, "may not read");
    assert_eq!(ran(project.call("list_dir", json!({"path": "src"})).await), r#"["a","link"]"#);
}

#[tokio::test]
async fn a_pipe_is_refused_without_waiting_for_it() {
    let project = Project::new();
    assert!(std::process::Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success());
    failed(project.read("pipe").await, "not a regular file");
    failed(project.write("pipe", "").await, "not a regular file");
    failed(project.call("list_dir", json!({"path": "pipe"})).await, "not a folder");
}

#[tokio::test]
async fn a_replacement_keeps_permissions_and_leaves_other_hard_links_alone() {
    let project = Project::new();
    project.save("run", "one");
    fs::set_permissions(project.path("run"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::hard_link(project.path("run"), project.path("../outside")).unwrap();
    ran(project.read("run").await);
    ran(project.write("run", "two").await);
    assert_eq!(fs::metadata(project.path("run")).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(["run", "../outside"].map(|name| project.text(name)), ["two", "one"]);
    assert_eq!(project.files.list(".").await.unwrap(), ["run"]);

    fs::hard_link(project.path("run"), project.path("twin")).unwrap();
    ran(project.read("twin").await);
    ran(project.rename("twin", "run").await);
    assert_eq!(project.files.list(".").await.unwrap(), ["run"]);
}

/// Set `READFIRST_TEST_VOLUME` to a folder to try another kind of volume than the temporary one.
#[tokio::test]
async fn case_matters_only_where_the_volume_says_so() {
    let volume = std::env::var_os("READFIRST_TEST_VOLUME").map_or_else(std::env::temp_dir, Into::into);
    let project = Project::inside(&volume, |gate| gate);
    project.save("Docs/Notes", "one");
    let ignores_case = project.path("docs/NOTES").exists();
    if !ignores_case {
        project.save("docs/NOTES", "another");
        project.save("Docs/NOTES", "a third");
    }
    ran(project.read("docs/NOTES").await);
    let (id, reply) =
        (project.files.canonical("docs/NOTES", &agent()).await, project.write("Docs/Notes", "two").await);
    if ignores_case {
        ran(reply);
        assert_eq!([id.unwrap(), project.text("Docs/Notes")], ["Docs/Notes", "two"]);
    } else {
        refused(reply, "not_read");
        assert_eq!([id.unwrap(), project.text("Docs/Notes")], ["docs/NOTES", "one"]);
    }
}
