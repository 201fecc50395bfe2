use std::time::Duration;

use readfirst::testing::assert_retry_has_one_effect;
use readfirst::{GateError, Reply};
use tempfile::TempDir;

use super::*;

struct Office {
    gate: Gate,
    quoting: Quoting,
    staff: [Trace; 4],
    folder: TempDir,
}

impl Office {
    async fn open(adjust: impl FnOnce(GateBuilder) -> GateBuilder) -> Self {
        let (folder, quoting) = (tempfile::tempdir().unwrap(), quoting::serve().await.unwrap());
        let gate = adjust(gate(folder.path(), quoting.clone()).unwrap().sandbox()).build().unwrap();
        Self { staff: staff::scopes().unwrap().map(|scope| gate.trace(scope)), gate, quoting, folder }
    }

    fn count(&self, rows: &str) -> u32 {
        let crm = rusqlite::Connection::open(self.folder.path().join("crm.db")).unwrap();
        crm.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
    }
}

async fn call(trace: &Trace, tool: &str, arguments: Value) -> Reply {
    trace.dispatch([ToolCall::from_value(tool, &arguments)]).await.remove(0)
}

async fn verdict(trace: &Trace, tool: &str, arguments: Value) -> &'static str {
    let reply = call(trace, tool, arguments).await;
    reply.refusal().map_or(if reply.is_error() { "failed" } else { "ran" }, GateError::code)
}

fn first_quote(cents: u64) -> Value {
    json!({"account": 4471, "quote": 1, "cents": cents})
}

#[tokio::test]
async fn each_role_reads_only_its_accounts_and_classifications() {
    let office = Office::open(|gate| gate).await;
    let expected = [
        [false, true, false, false],
        [true, true, true, false],
        [false, true, true, false],
        [true, true, true, true],
    ];
    for (trace, expected) in office.staff.iter().zip(expected) {
        let mut verdicts = vec![verdict(trace, "get_account", json!({"account": 5800})).await];
        for name in ["brochure", "contract", "margins"] {
            verdicts.push(verdict(trace, "get_document", json!({"account": 4471, "name": name})).await);
        }
        assert_eq!(verdicts, expected.map(|may| if may { "ran" } else { "out_of_scope" }), "{trace:?}");
    }
}

#[tokio::test]
async fn drafts_are_reported_and_never_made() {
    let office = Office::open(|gate| gate).await;
    let [intern, _, rep, manager] = &office.staff;
    for (trace, cents, expected) in [
        (intern, 1, "missing_capability"),
        (rep, 500_000, "shadowed"),
        (rep, 500_001, "over_limit"),
        (manager, 2_500_000, "shadowed"),
    ] {
        assert_eq!(verdict(trace, "get_account", json!({"account": 4471})).await, "ran");
        assert_eq!(verdict(trace, "draft_quote", json!({"account": 4471, "cents": cents})).await, expected);
    }
    assert!(office.quoting.quote(4471, 2).await.is_err());
    let [small, large] = &shadow_report(&office.gate).await.unwrap()[..] else { panic!("not two previews") };
    assert!(small.starts_with("for rep: ") && small.contains("$5000.00"), "{small}");
    assert!(large.starts_with("for manager, after confirming: ") && large.contains("$25000.00"), "{large}");
}

#[tokio::test]
async fn out_of_shadow_mode_a_draft_is_made_once() {
    let office =
        Office::open(|gate| gate.tool_mode("draft_quote", Mode::Enforce).grace(Duration::ZERO)).await;
    let rep = &office.staff[2];
    assert_eq!(verdict(rep, "get_account", json!({"account": 4471})).await, "ran");
    let drafts = async || {
        let found = async |id| usize::from(office.quoting.quote(4471, id).await.is_ok());
        found(2).await + found(3).await
    };
    let draft = ToolCall::from_value("draft_quote", &json!({"account": 4471, "cents": 100}));
    assert_retry_has_one_effect(rep, draft, drafts).await;
}

#[tokio::test]
async fn a_quote_whose_answer_is_lost_is_sent_once() {
    let office = Office::open(|gate| gate).await;
    let [.., rep, manager] = &office.staff;
    assert_eq!(verdict(rep, "send_quote", first_quote(90_000)).await, "missing_capability");
    assert_eq!(verdict(manager, "send_quote", first_quote(90_000)).await, "not_read");
    assert_eq!(verdict(manager, "get_quote", json!({"account": 4471, "quote": 1})).await, "ran");
    assert_eq!(verdict(manager, "send_quote", first_quote(1)).await, "check_failed");
    assert!(office.quoting.sent().await.unwrap().is_empty());

    assert_eq!(verdict(manager, "send_quote", first_quote(90_000)).await, "outcome_unknown");
    assert_eq!(office.gate.unsettled().await.unwrap().len(), 1);
    let retry = call(manager, "send_quote", first_quote(90_000)).await;
    assert_eq!(verdict(manager, "send_quote", first_quote(90_000)).await, "duplicate");

    let [receipt] = &office.quoting.sent().await.unwrap()[..] else { panic!("not sent exactly once") };
    assert!(retry.text().contains(&receipt.key), "{}", retry.text());
    assert!(office.gate.unsettled().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_ticket_is_opened_only_after_a_search() {
    let office = Office::open(|gate| gate).await;
    let (support, ticket) = (&office.staff[1], json!({"account": 4471, "title": "Late"}));
    assert_eq!(verdict(support, "open_ticket", ticket.clone()).await, "precondition_not_met");
    assert_eq!(office.count("tickets WHERE title = 'Late'"), 0);
    assert_eq!(call(support, "search_tickets", json!({"account": 4471, "text": "late"})).await.text(), "[]");
    assert_eq!(verdict(support, "open_ticket", ticket).await, "ran");
    assert_eq!(office.count("tickets WHERE title = 'Late'"), 1);
}

#[tokio::test]
async fn looking_at_an_order_is_an_audited_write_that_blocks_nobody() {
    let office = Office::open(|gate| gate).await;
    let [intern, _, rep, _] = &office.staff;
    assert_eq!(verdict(rep, "get_account", json!({"account": 4471})).await, "ran");
    for trace in &office.staff {
        assert_eq!(
            call(trace, "get_order_status", json!({"account": 4471, "order": 7})).await.text(),
            "shipped"
        );
    }
    assert_eq!(
        verdict(intern, "get_order_status", json!({"account": 5800, "order": 8})).await,
        "out_of_scope"
    );
    assert_eq!((office.count("orders WHERE viewed AND id = 7"), office.count("orders WHERE viewed")), (1, 1));
    assert_eq!(office.gate.audit(Query::new().writes().status(Status::Succeeded)).await.unwrap().len(), 4);
    assert_eq!(verdict(rep, "draft_quote", json!({"account": 4471, "cents": 1})).await, "shadowed");
}
