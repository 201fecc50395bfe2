use std::fs;

use serde_json::json;

use crate::project::{Project, agent, failed, ran, refused};

#[tokio::test]
async fn a_move_needs_its_source_and_whatever_it_replaces() {
    let project = Project::new();
    project.save("a", "one");
    project.save("b", "two");
    refused(project.rename("a", "c").await, "not_read");
    ran(project.read("a").await);
    refused(project.rename("a", "b").await, "not_read");
    failed(project.rename("a", "./a").await, "same file");
    failed(project.rename("gone", "c").await, "does not exist");

    ran(project.rename("a", "old/c").await);
    assert!(!project.path("a").exists());
    ran(project.edit("old/c", "one", "three").await);
    ran(project.write("a", "four").await);
    assert_eq!(["a", "b", "old/c"].map(|name| project.text(name)), ["four", "two", "three"]);
}

#[tokio::test]
async fn a_folder_is_never_read_replaced_or_moved_as_a_file() {
    let project = Project::new();
    project.save("src/a", "one");
    ran(project.write("b", "two").await);
    failed(project.read("src").await, "is a folder");
    failed(project.read("").await, "is a folder");
    failed(project.call("list_dir", json!({"path": "b"})).await, "not a folder");
    refused(project.write("b/c", "").await, "invalid_resource");
    project.trace.observe("file:src").await.unwrap();
    failed(project.write("src", "").await, "is a folder");
    failed(project.rename("src", "lib").await, "is a folder");
    failed(project.rename("b", "src").await, "is a folder");
    assert_eq!(["src/a", "b"].map(|name| project.text(name)), ["one", "two"]);
}

#[tokio::test]
async fn an_edit_keeps_line_endings_and_a_byte_order_mark() {
    let project = Project::new();
    for (mark, ending, last) in [("", "\n", "\n"), ("\u{feff}", "\r\n", "\r\n"), ("", "\r\n", "")] {
        project.save("a", format!("{mark}one{ending}{ending}two{last}"));
        assert!(ran(project.read("a").await).contains(r#""total_lines":3"#));
        ran(project.edit("a", "one\n\ntwo", "uno\ndos").await);
        assert_eq!(project.text("a"), format!("{mark}uno{ending}dos{last}"));
    }
}

#[tokio::test]
async fn an_edit_must_match_exactly_once() {
    let project = Project::new();
    ran(project.write("a", "aaa").await);
    failed(project.edit("a", "aa", "b").await, "more than once");
    failed(project.edit("a", "c", "b").await, "does not contain");
    failed(project.edit("a", "", "b").await, "does not contain");
    ran(project.edit("a", "aaa", "b").await);
    assert_eq!(project.text("a"), "b");
}

#[tokio::test]
async fn what_cannot_be_shown_cannot_be_replaced() {
    let project = Project::new();
    project.save("binary", [0xff, 0xfe, 0]);
    project.save("wide", "x".repeat(300_000));
    project.save("huge", "x".repeat((1 << 20) + 1));
    failed(project.read("binary").await, "not UTF-8");
    failed(project.read("wide").await, "ask for fewer");
    failed(project.read("huge").await, "the limit is 1048576");
    refused(project.write("binary", "").await, "not_read");
    refused(project.write("wide", "").await, "not_read");
    refused(project.write("huge", "").await, "invalid_resource");
}

#[tokio::test]
async fn a_read_only_file_stays_as_it_is() {
    let project = Project::new();
    ran(project.write("a", "one").await);
    let mut permissions = fs::metadata(project.path("a")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(project.path("a"), permissions).unwrap();
    failed(project.write("a", "two").await, "read-only");
    assert_eq!(project.text("a"), "one");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_agents_that_create_one_file_one_succeeds() {
    let project = Project::new();
    let mut agents = tokio::task::JoinSet::new();
    for number in 0..16 {
        let (trace, files) = (project.trace.gate().trace(agent()), project.files.clone());
        agents.spawn(trace.run(async move {
            crate::tools::write_file(&files, "a", &number.to_string()).await.ok().map(|()| number)
        }));
    }
    let winners: Vec<_> = agents.join_all().await.into_iter().flatten().map(|n| n.to_string()).collect();
    assert_eq!(winners, [project.text("a")]);
}
