use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::shop::{Shop, Status};

struct Request {
    head: String,
    body: Value,
}

/// Serves `responses` in order on a loopback port, and reports each request.
fn serve(responses: Vec<(u16, Value)>) -> (Endpoint, mpsc::Receiver<Request>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}/v1/", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for (status, response) in responses {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).unwrap() > "\r\n".len() {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let body = serde_json::from_reader(stream.by_ref().take(length.parse().unwrap())).unwrap();
            sender.send(Request { head, body }).unwrap();
            write!(stream.get_mut(), "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{response}").unwrap();
        }
    });
    let variables =
        [("OPENAI_BASE_URL", &*base), ("OPENAI_MODEL", "scripted"), ("OPENAI_API_KEY", "test-key")];
    let variable =
        |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
    (Endpoint::new(variable).unwrap(), requests)
}

fn calls(name: &str) -> (u16, Value) {
    let call =
        json!({"id": name, "type": "function", "function": {"name": name, "arguments": r#"{"id":42}"#}});
    (200, json!({"choices": [{"message": {"role": "assistant", "content": null, "tool_calls": [call]}}]}))
}

fn says(text: &str) -> (u16, Value) {
    (200, json!({"choices": [{"message": {"role": "assistant", "content": text}}]}))
}

async fn chat(shop: &Shop, endpoint: &Endpoint, input: &str) -> anyhow::Result<String> {
    let trace = shop.gate().sandbox().build()?.trace(crate::customer());
    let mut out = Vec::new();
    crate::chat(endpoint, &trace, input.as_bytes(), &mut out).await?;
    Ok(String::from_utf8(out)?)
}

#[tokio::test]
async fn a_refused_model_reads_and_then_cancels() {
    let script = [
        calls("cancel_order"),
        calls("get_order"),
        says("The kettle?"),
        calls("cancel_order"),
        says("Done.\u{1b}[2J"),
    ];
    let (endpoint, requests) = serve(script.into());
    let shop = Shop::stocked();
    let out = chat(&shop, &endpoint, "\u{feff}Cancel order 42\r\n\r\nYes\r\n").await.unwrap();

    let refusal = r#"Refused: order:42 has not been read. Call get_order({"id":42}), then try again."#;
    let expected = [
        &format!(r#"  cancel_order({{"id":42}}) -> {refusal}"#),
        r#"  get_order({"id":42}) -> {"item":"kettle","status":"Pending"}"#,
        "The kettle?",
        r#"  cancel_order({"id":42}) -> Done."#,
        "Done. [2J",
    ];
    assert_eq!(out.lines().collect::<Vec<_>>(), expected);
    assert_eq!(shop.orders.lock().await[&42].status, Status::Cancelled);

    let Request { head, body } = requests.try_iter().last().unwrap();
    assert!(
        head.starts_with("POST /v1/chat/completions ") && head.contains("authorization: Bearer test-key")
    );
    assert_eq!(body["model"], "scripted");
    assert_eq!(body["tools"][1]["function"]["name"], "cancel_order");
    assert_eq!(body["messages"][1]["content"], "Cancel order 42");
    assert_eq!(
        body["messages"][3],
        json!({"role": "tool", "tool_call_id": "cancel_order", "content": refusal})
    );
}

#[tokio::test]
async fn a_model_that_never_reads_is_stopped_with_nothing_changed() {
    let (endpoint, _requests) = serve(vec![calls("cancel_order"); crate::MAX_TURNS]);
    let shop = Shop::stocked();
    let error = chat(&shop, &endpoint, "Cancel order 42").await.unwrap_err();

    assert_eq!(error.to_string(), "the model was still calling tools after 20 turns");
    assert_eq!(shop.orders.lock().await[&42].status, Status::Pending);
}

#[tokio::test]
async fn the_endpoints_own_error_is_shown() {
    let (endpoint, _requests) = serve(vec![(401, json!({"error": {"message": "Incorrect API key"}}))]);
    let error = chat(&Shop::stocked(), &endpoint, "Hello").await.unwrap_err().to_string();
    assert!(error.contains("401") && error.contains("Incorrect API key"), "{error}");
}

#[test]
fn there_is_no_default_endpoint() {
    let error = Endpoint::new(|name| (name != "OPENAI_BASE_URL").then(|| "set".into())).err().unwrap();
    assert!(error.to_string().starts_with("set OPENAI_BASE_URL"));
}
