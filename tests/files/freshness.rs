use std::fs::{self, File};

use readfirst::{Files, tool, tools};
use serde_json::json;

use crate::project::{Project, failed, ran, refused};

fn numbered(lines: usize) -> String {
    (1..=lines).map(|line| format!("line {line}.\n")).collect()
}

#[tokio::test]
async fn saving_the_same_bytes_changes_nothing() {
    let project = Project::new();
    project.save("a", "one");
    ran(project.read("a").await);
    fs::remove_file(project.path("a")).unwrap();
    project.save("a", "one");
    ran(project.write("a", "two").await);
    assert_eq!(project.text("a"), "two");
}

#[tokio::test]
async fn other_bytes_of_the_same_size_and_time_are_a_change() {
    let project = Project::new();
    project.save("a", "one");
    ran(project.read("a").await);
    let modified = fs::metadata(project.path("a")).unwrap().modified().unwrap();
    project.save("a", "uno");
    File::options().write(true).open(project.path("a")).unwrap().set_modified(modified).unwrap();
    refused(project.write("a", "two").await, "stale_read");
    assert_eq!(project.text("a"), "uno");
}

#[tokio::test]
async fn one_read_serves_a_hundred_edits() {
    let project = Project::new();
    project.save("a", "<0>");
    ran(project.read("a").await);
    for count in 0..100 {
        ran(project.edit("a", &format!("<{count}>"), &format!("<{}>", count + 1)).await);
    }
    assert_eq!(project.text("a"), "<100>");
}

#[tokio::test]
async fn a_formatter_calls_for_a_new_read_unless_the_host_shows_its_work() {
    let project = Project::new();
    ran(project.write("a", "x=1").await);
    project.save("a", "x = 1");
    let refusal = refused(project.edit("a", "1", "2").await, "stale_read");
    ran(project.send(refusal.remedy().unwrap().clone()).await);
    ran(project.edit("a", "1", "2").await);

    project.save("a", "x = 2;");
    project.trace.observe("file:./a").await.unwrap();
    ran(project.edit("a", "2", "3").await);
    assert_eq!(project.text("a"), "x = 3;");
}

#[tokio::test]
async fn a_few_lines_allow_a_patch_and_never_a_replacement() {
    let project = Project::new();
    project.save("a", numbered(200));
    project.page("a", 1, 5).await;
    let refusal = refused(project.write("a", "").await, "partial_read");
    assert!(refusal.to_string().contains("lines 6–200 of 200"), "{refusal}");
    ran(project.edit("a", "line 2.", "second").await);
    refused(project.write("a", "").await, "partial_read");
    refused(project.rename("a", "b").await, "partial_read");
    assert_eq!(project.text("a"), numbered(200).replace("line 2.", "second"));
}

#[tokio::test]
async fn pages_add_up_only_within_one_version() {
    let project = Project::new();
    for name in ["steady", "changing"] {
        project.save(name, numbered(30));
        project.page(name, 21, 50).await;
        project.page(name, 1, 10).await;
    }
    project.save("changing", numbered(30).replace("line 3.", "third"));
    project.page("steady", 11, 10).await;
    project.page("changing", 11, 10).await;
    ran(project.write("steady", "new").await);
    refused(project.write("changing", "new").await, "partial_read");
    assert_eq!(project.text("steady"), "new");
    assert!(project.text("changing").contains("third"));
}

#[tokio::test]
async fn a_page_takes_nothing_from_a_full_read() {
    let project = Project::new();
    project.save("a", numbered(30));
    ran(project.read("a").await);
    project.page("a", 3, 2).await;
    ran(project.write("a", "new").await);
    assert_eq!(project.text("a"), "new");
}

#[tokio::test]
async fn an_empty_page_is_not_a_read() {
    let project = Project::new();
    project.save("a", numbered(3));
    project.page("a", 9, 5).await;
    project.page("a", 1, 0).await;
    project.page("a", usize::MAX, usize::MAX).await;
    refused(project.edit("a", "line 1", "").await, "not_read");
}

/// Read a file with its secrets left out.
#[tool(kind = "read", resource = "file:{path}", sees = |seen| { seen.own().redacted(); })]
async fn read_masked(#[state] files: &Files, path: &str) -> std::io::Result<String> {
    Ok(files.read_to_string(path).await?.replace("hunter2", "***"))
}

#[tokio::test]
async fn a_redacted_view_is_partial_and_is_not_offered_again() {
    let project = Project::with(|gate| gate.tools(tools![read_masked]));
    project.save(".env", "KEY=hunter2");
    ran(project.call("read_masked", json!({"path": ".env"})).await);
    let refusal = refused(project.write(".env", "KEY=***").await, "partial_read");
    assert_eq!(refusal.remedy().unwrap().name(), "read_file");
    assert_eq!(project.text(".env"), "KEY=hunter2");
}

#[tokio::test]
async fn a_missing_file_may_be_created_and_then_edited() {
    let project = Project::new();
    ran(project.write("new/deep/a", "one").await);
    ran(project.edit("new/deep/a", "one", "two").await);
    assert_eq!(project.text("new/deep/a"), "two");
}

#[tokio::test]
async fn an_existing_file_must_be_read_even_if_it_is_empty_or_was_listed() {
    let project = Project::new();
    project.save("a", "");
    project.save("src/b", "");
    assert_eq!(ran(project.call("list_dir", json!({"path": "."})).await), r#"["a","src/"]"#);
    let refusal = refused(project.write("./a", "one").await, "not_read");
    assert_eq!(refusal.remedy().unwrap().to_string(), r#"read_file({"path":"a"})"#);
    ran(project.read("a").await);
    ran(project.write("a", "one").await);
    assert_eq!(project.text("a"), "one");
}

#[tokio::test]
async fn a_file_seen_absent_and_then_created_is_stale() {
    let project = Project::new();
    failed(project.read("a").await, "does not exist");
    project.save("a", "theirs");
    refused(project.write("a", "mine").await, "stale_read");
    assert_eq!(project.text("a"), "theirs");
}

#[tokio::test]
async fn finding_a_file_gone_is_a_read() {
    let project = Project::new();
    ran(project.write("a", "one").await);
    fs::remove_file(project.path("a")).unwrap();
    refused(project.write("a", "two").await, "stale_read");
    failed(project.read("a").await, "does not exist");
    ran(project.write("a", "two").await);
    assert_eq!(project.text("a"), "two");
}
