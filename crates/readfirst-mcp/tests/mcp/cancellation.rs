use rmcp::RoleClient;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use serde_json::json;

use crate::support::{Client, NEWEST, OLDER, Person, Site, call, read, ways, write};

async fn begin(client: &Client, call: CallToolRequestParams) -> RequestHandle<RoleClient> {
    let request = ClientRequest::CallToolRequest(CallToolRequest::new(call));
    client.0.send_cancellable_request(request, PeerRequestOptions::no_options()).await.unwrap()
}

#[tokio::test]
async fn a_read_counts_neither_while_it_runs_nor_once_it_is_cancelled() {
    for (over_http, revision) in ways() {
        let site = Site::new();
        let client = site.client(over_http, revision, Person::default()).await;
        let reading = begin(&client, call("slow_read", json!({"path": "a"}))).await;
        site.latch.entered.acquire().await.unwrap().forget();
        client.call(write("two")).await.refused("has not been read");

        reading.cancel(None).await.unwrap();
        site.latch.left.acquire().await.unwrap().forget();
        site.latch.released.add_permits(1);
        client.call(write("two")).await.refused("has not been read");
        assert_eq!(site.text("a").unwrap(), "one");
    }
}

#[tokio::test]
async fn a_cancellation_that_crosses_its_answer_takes_the_read_back() {
    for revision in [NEWEST, OLDER] {
        let site = Site::new();
        let client = site.client(false, revision, Person::default()).await;
        let mut reading = begin(&client, read()).await;
        (&mut reading.rx).await.unwrap().unwrap();
        reading.cancel(None).await.unwrap();
        client.call(write("two")).await.refused("no longer in context");
        assert_eq!(site.text("a").unwrap(), "one");
    }
}

#[tokio::test]
async fn a_write_that_has_begun_outlives_its_cancellation() {
    for (over_http, revision) in ways() {
        let site = Site::new();
        let client = site.client(over_http, revision, Person::default()).await;
        let writing = begin(&client, call("slow_write", json!({"path": "b"}))).await;
        site.latch.entered.acquire().await.unwrap().forget();
        writing.cancel(None).await.unwrap();
        client.call(read()).await.ran();

        site.latch.released.add_permits(1);
        while site.text("b").is_none_or(|text| text.is_empty()) {
            tokio::task::yield_now().await;
        }
        site.gate.shutdown().await.unwrap();
        assert_eq!(site.text("b").unwrap(), "late");
    }
}
