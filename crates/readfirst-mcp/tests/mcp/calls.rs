use rmcp::ServiceError;
use rmcp::model::{CacheScope, ErrorCode, ProtocolVersion};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{Client, NEWEST, Person, Site, call, listen, read, ways, write};

#[tokio::test]
async fn a_write_waits_for_its_read_on_every_revision() {
    for revision in ProtocolVersion::KNOWN_VERSIONS {
        for over_http in [false, true] {
            let site = Site::new();
            let client = site.client(over_http, revision.clone(), Person::default()).await;
            client.call(write("two")).await.refused("Refused: file:a has not been read. Call ");
            assert_eq!(site.text("a").unwrap(), "one");
            assert!(client.call(read()).await.text().contains("one"));
            client.call(write("two")).await.ran();
            assert_eq!(site.text("a").unwrap(), "two");
        }
    }
}

#[tokio::test]
async fn only_an_unknown_tool_is_a_protocol_error() {
    for (over_http, revision) in ways() {
        let site = Site::new();
        let client = site.client(over_http, revision, Person::default()).await;
        client.call(call("read_file", json!({"file": "a"}))).await.refused("path");
        client.call(call("read_file", json!({"path": "b"}))).await.refused("Error: b: it does not exist");
        let error = client.0.call_tool(call("format_disk", json!({}))).await.unwrap_err();
        assert!(matches!(error, ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS));
    }
}

#[tokio::test]
async fn the_list_follows_the_scope_and_carries_all_four_annotations() {
    let site = Site::new();
    let url = listen(&site.server()).await;
    let as_user = async |user| Client::http(&url, NEWEST, Person::default(), &[("x-user", user)]).await;

    let list = as_user("alice").await.0.list_tools(None).await.unwrap();
    assert_eq!(list.cache_scope, Some(CacheScope::Private));
    let tool = |name| json!(list.tools.iter().find(|tool| tool.name == name).unwrap());
    let hints = |name| {
        ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]
            .map(|hint| tool(name)["annotations"][hint].as_bool().unwrap())
    };
    assert_eq!(hints("read_file"), [true, false, true, false]);
    assert_eq!(hints("write_file"), [false, true, false, false]);
    assert_eq!(hints("publish"), [false, true, true, true]);
    assert_eq!(tool("read_file")["inputSchema"]["required"], json!(["path"]));

    let guest = as_user("guest").await;
    let mut names: Vec<_> =
        guest.0.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    names.sort();
    assert_eq!(names, ["list_dir", "read_file", "slow_read"]);
    let hidden = guest.call(write("two")).await;
    hidden.refused("Refused");
    assert!(!hidden.text().contains("conversation"));

    let stranger = as_user("stranger").await;
    assert!(stranger.0.list_tools(None).await.unwrap_err().to_string().contains("sign in"));
    assert!(stranger.0.call_tool(read()).await.unwrap_err().to_string().contains("sign in"));
    assert_eq!(site.text("a").unwrap(), "one");
}

#[tokio::test]
async fn a_page_from_another_site_is_turned_away() {
    let url = listen(&Site::new().server()).await;
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    for (host, origin, forbidden) in [
        (address, "http://localhost:3000", false),
        (address, "https://elsewhere.example", true),
        ("elsewhere.example", "http://localhost:3000", true),
    ] {
        let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let request =
            format!("POST /mcp HTTP/1.1\r\nHost: {host}\r\nOrigin: {origin}\r\nConnection: close\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert_eq!(response.starts_with("HTTP/1.1 403"), forbidden, "{response}");
    }
}
