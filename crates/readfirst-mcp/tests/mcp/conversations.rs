use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use readfirst_mcp::CONVERSATION_HEADER;
use serde_json::json;

use crate::support::{Client, NEWEST, OLDER, Person, Site, call, listen, read, within, write};

const UNREAD: &str = "has not been read";

#[tokio::test]
async fn conversations_on_one_connection_share_no_reads() {
    for revision in [NEWEST, OLDER] {
        let site = Site::new();
        let client = Client::piped(site.server().connection(), revision, Person::default()).await;
        client.call(within("first", read())).await.ran();
        client.call(within("second", write("two"))).await.refused(UNREAD);
        client.call(within("first", write("three"))).await.ran();
        assert_eq!(site.text("a").unwrap(), "three");
        assert!(client.0.call_tool(within(&"x".repeat(257), read())).await.is_err());
    }
}

#[tokio::test]
async fn an_older_session_is_a_conversation() {
    let site = Site::new();
    let url = listen(&site.server()).await;
    let connect = || Client::http(&url, OLDER, Person::default(), &[]);
    let (first, second) = (connect().await, connect().await);
    first.call(read()).await.ran();
    second.call(write("two")).await.refused(UNREAD);
    first.call(within("another", write("two"))).await.refused(UNREAD);
    first.call(write("three")).await.ran();
    assert_eq!(site.text("a").unwrap(), "three");
}

#[tokio::test]
async fn a_name_belongs_to_its_user_and_a_changed_scope_applies_at_once() {
    let site = Site::new();
    let url = listen(&site.server()).await;
    let send = async |user, call| {
        let headers = [("x-user", user), (CONVERSATION_HEADER, "same")];
        Client::http(&url, NEWEST, Person::default(), &headers).await.call(call).await
    };
    send("alice", read()).await.ran();
    send("bob", write("two")).await.refused(UNREAD);
    send("alice-elsewhere", write("two")).await.refused(UNREAD);
    send("alice-demoted", write("two")).await.refused("Refused");
    assert_eq!(site.text("a").unwrap(), "one");
    send("alice", write("three")).await.ran();
    assert_eq!(site.text("a").unwrap(), "three");
}

#[tokio::test]
async fn with_no_conversation_a_client_reads_and_never_writes() {
    let site = Site::new();
    let client = Client::http(&listen(&site.server()).await, NEWEST, Person::default(), &[]).await;
    client.call(read()).await.ran();
    client.call(write("two")).await.refused("which conversation");
    client.call(within("", write("two"))).await.refused("which conversation");
    client.call(call("write_file", json!({"path": "b", "content": ""}))).await.refused("which conversation");
    assert_eq!((site.text("a").unwrap().as_str(), site.text("b")), ("one", None));
}

#[tokio::test]
async fn a_silent_conversation_is_forgotten() {
    let site = Site::new();
    let server = site.server().idle_timeout(Duration::from_secs(600));
    let client = Client::piped(server.connection(), NEWEST, Person::default()).await;
    let wait = async |seconds| {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(seconds)).await;
        tokio::time::resume();
    };
    client.call(within("talk", read())).await.ran();
    for _ in 0..3 {
        wait(400).await;
        client.call(within("talk", write("two"))).await.ran();
    }
    wait(600).await;
    client.call(within("talk", write("three"))).await.refused(UNREAD);
    assert_eq!(site.text("a").unwrap(), "two");
}

#[tokio::test]
async fn past_the_bound_the_longest_silent_goes() {
    let (site, begun) = (Site::new(), Arc::new(AtomicUsize::new(0)));
    let count = begun.clone();
    let server = site.server().max_conversations(2).prepare(move |trace| {
        count.fetch_add(1, Ordering::Relaxed);
        trace
    });
    let client = Client::piped(server.connection(), NEWEST, Person::default()).await;
    for name in ["first", "second", "first", "third"] {
        client.call(within(name, read())).await.ran();
    }
    client.call(within("first", write("two"))).await.ran();
    client.call(within("second", write("three"))).await.refused(UNREAD);
    assert_eq!((site.text("a").unwrap().as_str(), begun.load(Ordering::Relaxed)), ("two", 4));
}
