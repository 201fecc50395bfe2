//! `check` hooks and `#[cited]` parameters.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use readfirst::testing::sandbox;
use readfirst::{Call, Gate, GateError, Objection, Reply, Resource, Scope, ToolCall, Trace, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default)]
struct Shop {
    shelf: Mutex<Value>,
    effects: Mutex<Vec<String>>,
}

impl Shop {
    fn stock(&self, value: Value) {
        *self.shelf.lock().unwrap() = value;
    }

    fn fetch(&self) -> Result<Value, String> {
        let value = self.shelf.lock().unwrap().clone();
        value.get("error").map_or(Ok(value.clone()), |error| Err(error.to_string()))
    }

    fn record(&self, effect: String) -> Result<String, String> {
        self.effects.lock().unwrap().push(effect.clone());
        Ok(effect)
    }
}

#[derive(Deserialize)]
struct Order {
    paid: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Line {
    sku: Value,
    note: String,
}

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(#[state] shop: &Shop, id: u32) -> Result<Value, String> {
    assert!(id > 0);
    shop.fetch()
}

/// Search. Each element of a list is a whole order.
#[tool(kind = "read", sees = |output, seen| for order in output.as_array().into_iter().flatten() {
    seen.record(Resource::new("order", &order["id"])).value(order);
})]
async fn search(#[state] shop: &Shop) -> Result<Value, String> {
    shop.fetch()
}

/// Refund no more than was paid, over the whole conversation.
#[tool(kind = "write", needs = "nothing", requires = "shop", check = |id, cents, call| within_paid(call, *id, *cents))]
async fn refund(#[state] shop: &Shop, id: u32, cents: u64) -> Result<String, String> {
    if cents == 13 { Err("unlucky".into()) } else { shop.record(format!("refund {id} {cents}")) }
}

fn within_paid(call: &Call, id: u32, cents: u64) -> Result<(), Objection> {
    let order: Order = call.seen(Resource::new("order", id))?;
    let earlier = call.earlier()?;
    let refunds = earlier.iter().filter(|call| call.tool() == "refund" && call.arguments()["id"] == id);
    let left = order.paid - refunds.filter_map(|call| call.arguments()["cents"].as_u64()).sum::<u64>();
    if cents <= left { Ok(()) } else { Err(format!("only {left} is left").into()) }
}

/// Always objects, with everything that its check can reach.
#[tool(kind = "read", check = |call| Err(json!({
    "orders": call.all_seen::<Value>("order")?,
    "earlier": call.earlier()?.iter().map(|call| json!([call.tool(), call.arguments(), call.result()])).collect::<Value>(),
    "scope": (call.scope().actor(), call.scope().holds("shop")),
    "now": call.now().duration_since(SystemTime::UNIX_EPOCH)?.as_secs(),
}).into()))]
async fn probe() -> Result<(), String> {
    Ok(())
}

/// Its check is broken.
#[tool(kind = "write", needs = "nothing", requires = "shop", check = |divisor| Ok(_ = 1 / *divisor))]
async fn divide(#[state] shop: &Shop, divisor: u32) -> Result<String, String> {
    shop.record(format!("divide {divisor}"))
}

/// Pay someone.
#[tool(kind = "write", needs = "nothing", requires = "shop")]
async fn pay(#[state] shop: &Shop, #[cited] to: &str) -> Result<String, String> {
    shop.record(format!("pay {to}")).map(|_| "receipt R-9".into())
}

/// Ship some lines.
#[tool(kind = "write", needs = "nothing", requires = "shop")]
async fn ship(
    #[state] shop: &Shop,
    #[cited("sku")] lines: Vec<Line>,
    #[cited] couriers: Option<Vec<String>>,
) -> Result<String, String> {
    shop.record(format!("ship {} by {couriers:?}", lines.len()))
}

struct Desk {
    shop: Arc<Shop>,
    trace: Trace,
}

fn gate(shop: &Arc<Shop>) -> Gate {
    let gate =
        sandbox().tools(tools![get_order, search, refund, probe, divide, pay, ship]).state(shop.clone());
    gate.clock(|| SystemTime::UNIX_EPOCH + Duration::from_secs(1_000)).build().unwrap()
}

fn alice() -> Scope {
    Scope::new("alice").grant("shop")
}

fn codes(replies: &[Reply]) -> Vec<&'static str> {
    let code = |reply: &Reply| if reply.is_error() { "failed" } else { "ran" };
    replies.iter().map(|reply| reply.refusal().map_or(code(reply), GateError::code)).collect()
}

fn read() -> (&'static str, Value) {
    ("get_order", json!({"id": 1}))
}

fn refund_of(cents: u64) -> (&'static str, Value) {
    ("refund", json!({"id": 1, "cents": cents}))
}

fn pay_to(to: &str) -> (&'static str, Value) {
    ("pay", json!({"to": to}))
}

impl Desk {
    fn new() -> Self {
        let shop = Arc::new(Shop::default());
        shop.stock(json!({"paid": 100, "card": "card_7"}));
        Self { trace: gate(&shop).trace(alice()), shop }
    }

    async fn turn<const N: usize>(&self, calls: [(&str, Value); N]) -> Vec<Reply> {
        self.trace.dispatch(calls.map(|(tool, arguments)| ToolCall::from_value(tool, &arguments))).await
    }

    async fn expect<const N: usize>(&self, calls: [(&str, Value); N], expected: [&str; N]) -> Vec<Reply> {
        let replies = self.turn(calls).await;
        assert_eq!(codes(&replies), expected, "{replies:?}");
        replies
    }

    async fn show(&self, value: Value) {
        self.shop.stock(value);
        self.expect([("search", json!({}))], ["ran"]).await;
    }

    async fn probe(&self) -> Value {
        match self.turn([("probe", json!({}))]).await[0].refusal() {
            Some(GateError::CheckFailed { reason, .. }) => serde_json::from_str(reason).unwrap(),
            other => panic!("{other:?}"),
        }
    }

    fn effects(&self) -> Vec<String> {
        self.shop.effects.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn a_check_can_ask_for_a_read_and_the_remedy_satisfies_it() {
    let desk = Desk::new();
    let replies = desk.expect([refund_of(10)], ["not_read"]).await;
    let remedy = replies[0].refusal().and_then(GateError::remedy).unwrap();
    assert_eq!(remedy.to_string(), r#"get_order({"id":1})"#);
    assert_eq!(codes(&desk.trace.dispatch([remedy.clone()]).await), ["ran"]);
    desk.expect([refund_of(10)], ["ran"]).await;
    assert_eq!(desk.effects(), ["refund 1 10"]);
}

#[tokio::test]
async fn a_check_gets_the_latest_value_that_the_model_has_seen() {
    let desk = Desk::new();
    desk.expect([read(), refund_of(1)], ["ran", "read_in_same_turn"]).await;
    desk.shop.stock(json!({"paid": 500}));
    let replies = desk.expect([read(), refund_of(500)], ["ran", "check_failed"]).await;
    assert_eq!(replies[1].text(), "Refused: refund was not run: only 100 is left");
    desk.expect([refund_of(500)], ["ran"]).await;
    assert_eq!(desk.effects(), ["refund 1 500"]);
}

#[tokio::test]
async fn a_check_counts_the_writes_that_succeeded_even_in_its_own_turn() {
    let desk = Desk::new();
    desk.expect([read()], ["ran"]).await;
    desk.expect([refund_of(13), refund_of(60), refund_of(60)], ["failed", "ran", "check_failed"]).await;
    desk.expect([refund_of(40), refund_of(1)], ["ran", "check_failed"]).await;
    assert_eq!(desk.effects(), ["refund 1 60", "refund 1 40"]);
}

#[tokio::test]
async fn a_check_reaches_every_record_earlier_calls_the_scope_and_the_time() {
    let desk = Desk::new();
    let found = json!([{"id": 1, "paid": 1}, {"id": 2, "paid": 2}]);
    desk.trace.user_said("Hello");
    desk.show(found.clone()).await;
    desk.shop.stock(json!({"paid": 3}));
    desk.expect([read(), ("refund", json!({"id": "2", "cents": 2}))], ["ran", "ran"]).await;
    let expected = json!({
        "orders": [["order:1", {"paid": 3}], ["order:2", found[1]]],
        "earlier": [
            ["search", {}, found],
            ["get_order", {"id": 1}, {"paid": 3}],
            ["refund", {"id": 2, "cents": 2}, "refund 2 2"],
        ],
        "scope": ["alice", true],
        "now": 1_000,
    });
    assert_eq!(desk.probe().await, expected);
}

#[tokio::test]
async fn a_forgotten_value_is_unseen_but_a_forgotten_write_still_happened() {
    let desk = Desk::new();
    desk.expect([read()], ["ran"]).await;
    desk.expect([refund_of(100)], ["ran"]).await;
    desk.trace.forget_all();
    let replies = desk.expect([refund_of(1), pay_to("card_7")], ["not_read", "not_cited"]).await;
    assert!(replies[0].text().contains("no longer in context"), "{}", replies[0].text());
    assert_eq!(desk.probe().await["orders"], json!([]));
    desk.expect([read()], ["ran"]).await;
    desk.expect([refund_of(1)], ["check_failed"]).await;
    assert_eq!(desk.effects(), ["refund 1 100"]);
}

#[tokio::test]
async fn forgetting_one_result_leaves_the_others() {
    let desk = Desk::new();
    let first = desk.expect([read()], ["ran"]).await;
    desk.show(json!([{"id": 2, "paid": 5, "card": "card_8"}])).await;
    desk.trace.forget_calls([first[0].call_id()]);
    desk.expect([refund_of(1), pay_to("card_7"), pay_to("card_8")], ["not_read", "not_cited", "ran"]).await;
    desk.trace.forget("order:2").await.unwrap();
    desk.expect([("refund", json!({"id": 2, "cents": 1})), pay_to("card_8")], ["not_read", "not_cited"])
        .await;
    assert_eq!(desk.effects(), ["pay card_8"]);
}

#[tokio::test]
async fn a_kept_result_still_counts_when_a_later_one_is_forgotten() {
    let desk = Desk::new();
    desk.expect([read()], ["ran"]).await;
    desk.shop.stock(json!({"paid": 5}));
    let latest = desk.expect([read()], ["ran"]).await;
    desk.trace.forget_calls([latest[0].call_id()]);
    assert_eq!(desk.probe().await["orders"], json!([["order:1", {"paid": 100, "card": "card_7"}]]));
}

#[tokio::test]
async fn a_check_that_cannot_be_evaluated_refuses() {
    let desk = Desk::new();
    desk.show(json!([{"id": 1, "paid": "lots"}])).await;
    let replies = desk.expect([refund_of(1), ("divide", json!({"divisor": 0}))], ["check_failed"; 2]).await;
    assert!(replies[0].text().contains("not what the check expects"), "{}", replies[0].text());
    assert!(desk.effects().is_empty());
}

#[tokio::test]
async fn what_the_host_shows_serves_checks_and_citations() {
    let desk = Desk::new();
    let order = json!({"paid": 5, "card": "card_9"});
    desk.trace.observe_with(|seen| _ = seen.record("order:1").value(&order)).await.unwrap();
    desk.expect([refund_of(6), refund_of(5), pay_to("card_9")], ["check_failed", "ran", "ran"]).await;
    assert_eq!(desk.effects(), ["refund 1 5", "pay card_9"]);
}

#[tokio::test]
async fn a_snapshot_carries_values_calls_and_words_and_a_child_gets_none() {
    let desk = Desk::new();
    desk.trace.user_said("Pay DE89.");
    desk.expect([read()], ["ran"]).await;
    desk.expect([refund_of(70)], ["ran"]).await;

    let child = Desk { trace: desk.trace.child(alice()), shop: desk.shop.clone() };
    child
        .expect([refund_of(1), pay_to("DE89"), pay_to("card_7")], ["not_read", "not_cited", "not_cited"])
        .await;

    let desk = Desk { trace: gate(&desk.shop).resume(&desk.trace.snapshot(), alice()).unwrap(), ..desk };
    let calls = [refund_of(31), refund_of(30), pay_to("DE89"), pay_to("card_7"), pay_to("card_8")];
    desk.expect(calls, ["check_failed", "ran", "ran", "ran", "not_cited"]).await;
    assert_eq!(desk.effects(), ["refund 1 70", "refund 1 30", "pay DE89", "pay card_7"]);
}

#[tokio::test]
async fn a_citation_is_a_whole_token_however_the_result_escapes_it() {
    for (shown, to, is_cited) in [
        (json!("pay AB12."), "AB12", true),
        (json!("pay AB123"), "AB12", false),
        (json!("pay x_AB12"), "AB12", false),
        (json!("pay éAB12"), "AB12", false),
        (json!("pay ab12"), "AB12", false),
        (json!("AB123 or AB12"), "AB12", true),
        (json!("line\nAB12"), "AB12", true),
        (json!("line\nAB12"), "nAB12", false),
        (json!("a \"quoted\" C:\\name"), "\"quoted\" C:\\name", true),
        (json!({"AB12": "a\tb"}), "AB12", true),
        (json!({"id": 4471}), "4471", true),
        (json!("see #W12, or (a.b@c.example)"), "a.b@c.example", true),
        (json!("aXb"), "a.b", false),
    ] {
        let (from_tool, from_user) = (Desk::new(), Desk::new());
        from_tool.show(shown.clone()).await;
        from_user.trace.user_said(&shown.as_str().map_or_else(|| shown.to_string(), String::from));
        for desk in [from_tool, from_user] {
            desk.expect([pay_to(to)], [if is_cited { "ran" } else { "not_cited" }]).await;
            assert_eq!(desk.effects().len(), usize::from(is_cited), "{to} in {shown}");
        }
    }
}

#[tokio::test]
async fn only_a_result_from_an_earlier_turn_is_a_source() {
    let desk = Desk::new();
    desk.expect([read(), pay_to("card_7")], ["ran", "not_cited"]).await;
    desk.expect([pay_to("card_7"), pay_to("R-9")], ["ran", "not_cited"]).await;
    desk.expect([pay_to("R-9")], ["ran"]).await;

    // Neither an error, a refusal nor the model's own argument vouches for a value.
    desk.expect([("get_order", json!({"id": 555}))], ["ran"]).await;
    desk.shop.stock(json!({"error": "no card_0"}));
    desk.expect([read(), pay_to("card_0")], ["failed", "not_cited"]).await;
    desk.expect([pay_to("card_0"), pay_to("555")], ["not_cited"; 2]).await;
    assert_eq!(desk.effects(), ["pay card_7", "pay R-9"]);
}

#[tokio::test]
async fn every_element_and_named_field_must_be_cited() {
    let desk = Desk::new();
    desk.trace.user_said("Send A1 and 42 by post");
    let ship = |sku: Value, couriers: Value| {
        let lines = json!([{"sku": "A1", "note": "made up"}, {"sku": sku, "note": ""}]);
        ("ship", json!({"lines": lines, "couriers": couriers}))
    };
    let calls = [
        ship(json!("B2"), json!(null)),
        ship(json!(42), json!(["post", "drone"])),
        ship(json!(42), json!(null)),
    ];
    let replies = desk.expect(calls, ["not_cited", "not_cited", "ran"]).await;
    assert!(replies[0].text().contains("\"B2\", given for `lines.sku`"), "{}", replies[0].text());
    assert_eq!(desk.effects(), ["ship 2 by None"]);
}
