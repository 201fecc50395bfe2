//! Each test sends a secret down one route, and then looks for it everywhere that the gate writes.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use readfirst::audit::Query;
use readfirst::plan::{PlanQuery, REVIEW};
use readfirst::{Gate, GateError, Kind, Mode, Reply, Resource, Scope, Tool, ToolCall, Trace, tool, tools};
use readfirst_sqlite::Sqlite;
use serde_json::{Value, json};
use tempfile::TempDir;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::notes::{Notes, call, code, editor};

/// It needs escaping, so that an escaped copy is looked for too, by its `CORE`.
const SECRET: &str = "s3cr3tc0re\"\\é\n";
const CORE: &str = "s3cr3tc0re";

/// Set a password, and echo it in the way that `then` names.
#[tool(
    kind = "write", needs = "nothing", requires = "edit",
    check = |password, then| if then == "object" { Err(format!("{password:?} is weak").into()) } else { Ok(()) },
    confirm = |then| then == "confirm",
    preview = async |password| json!({"would_set": password}),
    sees = |password, seen| { seen.record("login:me").value(&password); },
    reconcile = async |notes| Ok(notes.edits().pop().map(|password| json!({"set": password}))),
)]
async fn set_password(#[state] notes: &Notes, #[redact] password: &str, then: &str) -> Result<Value> {
    notes.add(password);
    match then {
        "fail" => bail!("{password} and {password:?} were rejected"),
        "stall" => bail!("setting {password} timed out"),
        "panic" => panic!("cannot set {password}"),
        "nest" => Ok(remember(password).await?.into()),
        // The secret then straddles the end of the row's summary.
        "pad" => Ok(format!("{}{password}", "x".repeat(243)).into()),
        _ => Ok(json!({"set": password, password: [format!("to {password}!")]})),
    }
}

/// A tool that does not know it is handed a secret.
#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn remember(text: &str) -> Result<String> {
    Ok(format!("remembered {text}"))
}

/// A tool that does not know it returns a secret.
#[tool(kind = "read")]
async fn recall(#[state] notes: &Notes) -> Result<Vec<String>> {
    Ok(notes.edits())
}

/// Try a PIN.
#[tool(kind = "read")]
async fn try_pin(
    #[redact] pin: u64,
    #[redact]
    #[cited]
    hint: Option<&str>,
) -> Result<Value> {
    Ok(json!([pin, hint]))
}

/// Fetch a card.
#[tool(kind = "read", resource = "card:{number}")]
async fn get_card(number: &str) -> Result<usize> {
    Ok(number.len())
}

/// Lets its secret into a resource: in a nested call, or in what it says it showed.
#[tool(kind = "read", sees = |number, seen| seen.record(Resource::new("card", number)))]
async fn look_up(#[redact] number: &str, nest: bool) -> Result<usize> {
    if nest { get_card(number).await } else { Ok(0) }
}

/// Split a payment, by card number.
#[tool(kind = "read")]
async fn split(#[redact] cards: BTreeMap<String, u8>) -> Result<()> {
    bail!("declined {cards:?}")
}

fn built_at_run_time() -> Tool {
    let tool = Tool::builder("dynamic", Kind::Read).description("Echo.").redact("password");
    let schema = json!({"type": "object", "properties": {"password": {"type": "string"}}});
    tool.parameters(schema).handler(async |arguments| Ok(arguments))
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Every span and event of the process, from the library's own threads too.
static LOG: LazyLock<Log> = LazyLock::new(|| {
    let log = Log::default();
    let writer = log.clone();
    let format =
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_span_events(FmtSpan::FULL);
    format.with_writer(move || writer.clone()).init();
    log
});

struct Vault {
    trace: Trace,
    notes: Arc<Notes>,
    folder: TempDir,
}

impl Vault {
    fn open(mode: Mode) -> Self {
        LazyLock::force(&LOG);
        let (folder, notes) = (tempfile::tempdir().unwrap(), Arc::new(Notes::default()));
        let gate = Gate::builder(Sqlite::open(folder.path().join("audit.db")).unwrap())
            .tools(tools![set_password, remember, recall, try_pin, get_card, look_up, split])
            .tools([built_at_run_time()])
            .state(notes.clone());
        let gate = gate.mode(mode).grace(Duration::ZERO).sandbox().build().unwrap();
        Self { trace: editor(&gate), notes, folder }
    }

    async fn set(&self, then: &str) -> Reply {
        call(&self.trace, "set_password", json!({"password": SECRET, "then": then})).await
    }

    async fn assert_records_lack(&self, secret: &str) {
        let gate = self.trace.gate();
        let rows = gate.audit(Query::new()).await.unwrap();
        let plans = gate.plans(&reviewer(), PlanQuery::default()).await.unwrap();
        assert!(!rows.is_empty() || !plans.is_empty());
        let log = String::from_utf8(LOG.0.lock().unwrap().clone()).unwrap();
        assert!(rows.is_empty() || log.contains("readfirst.call.id"), "nothing has reached the log");
        for (route, text) in [
            ("rows", serde_json::to_string(&rows).unwrap()),
            ("plans", format!("{plans:?}")),
            ("snapshot", self.trace.snapshot()),
            ("export", self.trace.export().await.unwrap()),
            ("debug output", format!("{:?} {gate:?} {:?}", self.trace, gate.stats())),
            ("log", log),
        ] {
            assert!(!text.contains(secret), "the secret is in the {route}: {text}");
        }
    }

    async fn assert_nothing_holds(&self, secret: &str) {
        self.assert_records_lack(secret).await;
        self.trace.gate().shutdown().await.unwrap();
        let files = std::fs::read_dir(self.folder.path()).unwrap();
        let bytes: Vec<u8> = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
        let stored = String::from_utf8_lossy(&bytes);
        assert!(stored.contains("alice"), "nothing has reached the files");
        assert!(!stored.contains(secret), "the secret is in the database's files");
    }
}

fn reviewer() -> Scope {
    Scope::new("bob").grant(REVIEW).grant("edit")
}

#[tokio::test]
async fn the_body_gets_the_secret_and_no_echo_of_it_is_kept() {
    for (then, expected) in [
        ("echo", "ran"),
        ("pad", "ran"),
        ("nest", "ran"),
        ("fail", "failed"),
        ("stall", "outcome_unknown"),
        ("panic", "outcome_unknown"),
    ] {
        let vault = Vault::open(Mode::Enforce);
        let reply = vault.set(then).await;
        assert_eq!((code(&reply), vault.notes.edits()), (expected, vec![SECRET.to_owned()]), "{then}");
        assert!(!reply.is_error() || !reply.text().contains(CORE), "{}", reply.text());
        vault.assert_nothing_holds(&CORE[..6]).await;
    }
}

#[tokio::test]
async fn objections_warnings_and_previews_do_not_repeat_it() {
    for (mode, then, expected) in [
        (Mode::Enforce, "object", "check_failed"),
        (Mode::Warn, "object", "ran"),
        (Mode::Shadow, "echo", "shadowed"),
    ] {
        let vault = Vault::open(mode);
        let reply = vault.set(then).await;
        assert_eq!(code(&reply), expected);
        assert!(expected == "ran" || reply.text().contains("[redacted]") && !reply.text().contains(CORE));
        vault.assert_nothing_holds(CORE).await;
    }
}

#[tokio::test]
async fn refused_calls_do_not_repeat_it() {
    let quoted = json!(SECRET);
    for (tool, arguments, expected) in [
        ("set_password", format!(r#"{{"password":{quoted}}}"#), "invalid_arguments"),
        ("set_password", format!(r#"{{"password":{quoted},"then":"#), "invalid_arguments"),
        ("set_password", format!(r#"{{"passwd":{quoted},"then":""}}"#), "invalid_arguments"),
        ("set_password", format!(r#"{{"password":[{quoted}],"then":""}}"#), "invalid_arguments"),
        ("set_password", format!(r#"{{"password":"a","password":{quoted},"then":""}}"#), "invalid_arguments"),
        ("set_password", quoted.to_string(), "invalid_arguments"),
        ("dynamic", format!(r#"{{"password":{{{quoted}:1}}}}"#), "invalid_arguments"),
        ("try_pin", format!(r#"{{"pin":{quoted}}}"#), "invalid_arguments"),
        ("try_pin", format!(r#"{{"pin":80417265930,"hint":{quoted}}}"#), "not_cited"),
        ("set_pasword", format!(r#"{{"password":{quoted},"then":""}}"#), "unknown_tool"),
    ] {
        let vault = Vault::open(Mode::Enforce);
        let reply = vault.trace.dispatch([ToolCall::new(tool, &arguments)]).await.remove(0);
        assert!(code(&reply) == expected && !reply.text().contains(CORE), "{arguments}: {}", reply.text());
        assert!(vault.notes.edits().is_empty());
        vault.assert_nothing_holds(CORE).await;
    }
}

#[tokio::test]
async fn a_call_outside_the_scope_does_not_keep_it() {
    let vault = Vault::open(Mode::Enforce);
    let vault = Vault { trace: vault.trace.gate().trace(Scope::new("alice")), ..vault };
    assert_eq!(code(&vault.set("echo").await), "missing_capability");
    vault.assert_nothing_holds(CORE).await;
}

#[tokio::test]
async fn direct_calls_run_time_tools_and_numbers_are_covered() {
    let vault = Vault::open(Mode::Enforce);
    let result = vault.trace.run(set_password(&vault.notes, SECRET, "echo")).await.unwrap();
    assert_eq!(result["set"], SECRET);
    vault.assert_nothing_holds(CORE).await;

    let vault = Vault::open(Mode::Enforce);
    assert!(call(&vault.trace, "dynamic", json!({"password": SECRET})).await.text().contains(CORE));
    assert!(
        call(&vault.trace, "try_pin", json!({"pin": "80417265931"})).await.text().contains("80417265931")
    );
    vault.assert_nothing_holds(CORE).await;
    vault.assert_nothing_holds("80417265931").await;
}

#[tokio::test]
async fn the_users_words_and_later_results_lose_it_too() {
    let vault = Vault::open(Mode::Enforce);
    vault.trace.user_said(&format!("Make it {SECRET}"));
    assert_eq!(code(&vault.set("echo").await), "ran");
    assert!(call(&vault.trace, "recall", json!({})).await.text().contains(CORE));
    assert_eq!(code(&call(&vault.trace, "remember", json!({"txt": SECRET})).await), "invalid_arguments");
    let child = vault.trace.child(Scope::new("alice").grant("edit"));
    assert!(call(&child, "recall", json!({})).await.text().contains(CORE));
    vault.assert_nothing_holds(CORE).await;
}

#[tokio::test]
async fn keyed_and_reconciled_results_lose_it() {
    let vault = Vault::open(Mode::Enforce);
    let keyed = |password| {
        ToolCall::from_value("set_password", &json!({"password": password, "then": "echo"}))
            .with_key("request-1")
    };
    let replies = vault.trace.dispatch([keyed(SECRET), keyed(SECRET), keyed("another")]).await;
    assert_eq!(replies.iter().map(code).collect::<Vec<_>>(), ["ran", "ran", "idempotency_conflict"]);
    assert_eq!(code(&vault.set("stall").await), "outcome_unknown");
    assert_eq!(code(&vault.set("stall").await), "ran");
    assert_eq!(vault.notes.edits(), [SECRET; 2]);
    vault.assert_nothing_holds(CORE).await;
}

#[tokio::test]
async fn a_result_reconciled_where_it_is_not_known_is_withheld() {
    let vault = Vault::open(Mode::Enforce);
    assert_eq!(code(&vault.set("stall").await), "outcome_unknown");
    assert_eq!(vault.trace.gate().reconcile().await.unwrap(), 1);
    assert!(vault.set("stall").await.text().starts_with("Done."));
    assert_eq!(vault.notes.edits(), [SECRET]);
    vault.assert_nothing_holds(CORE).await;
}

#[tokio::test]
async fn a_plan_keeps_it_apart_and_only_until_it_ends() {
    for (proposed, approves) in [(false, true), (false, false), (true, true)] {
        let vault = Vault::open(Mode::Enforce);
        let plan = if proposed {
            let arguments = json!({"password": SECRET, "then": "echo"});
            let step =
                json!({"tool": "set_password", "arguments": arguments, "rationale": format!("use {SECRET}")});
            let plan = json!({"subject": format!("Set {SECRET}"), "steps": [step]});
            vault.trace.propose(&plan.to_string()).await.unwrap().id
        } else {
            let reply = vault.set("confirm").await;
            let Some(GateError::ApprovalRequired { plan, .. }) = reply.refusal() else { panic!("{reply:?}") };
            *plan
        };
        vault.assert_records_lack(CORE).await;

        let gate = vault.trace.gate();
        if approves {
            gate.approve(&reviewer(), plan).await.unwrap();
            _ = gate.apply(&reviewer(), plan).await.unwrap();
        } else {
            gate.reject(&reviewer(), plan, "no").await.unwrap();
        }
        assert_eq!(vault.notes.edits(), vec![SECRET; usize::from(approves)]);
        vault.assert_nothing_holds(CORE).await;
    }
}

#[tokio::test]
async fn it_reaches_no_resource() {
    let (vault, number) = (Vault::open(Mode::Enforce), "4000056655665556");
    let look_up = |nest| call(&vault.trace, "look_up", json!({"number": number, "nest": nest}));
    assert!(!look_up(false).await.is_error());
    assert!(look_up(true).await.text().contains("a redacted value cannot be part of a resource"));
    vault.assert_nothing_holds(number).await;
}

#[tokio::test]
async fn a_call_with_a_secret_still_shows_its_other_resources() {
    #[tool(kind = "read", sees = |seen| seen.record("card:main"))]
    async fn unlock(#[redact] pin: &str) -> Result<usize> {
        Ok(pin.len())
    }

    let gate = readfirst::testing::sandbox().tools(tools![unlock]).build().unwrap();
    let trace = editor(&gate);
    assert!(!call(&trace, "unlock", json!({"pin": SECRET})).await.is_error());
    assert!(trace.snapshot().contains("card:main"));
}

#[tokio::test]
async fn the_keys_of_a_redacted_map_are_secrets_too() {
    let number = "5555555555554444";
    for share in ["1", "\"all\"", "300", &format!("1,\"{number}\":2")] {
        let vault = Vault::open(Mode::Enforce);
        let sent = ToolCall::new("split", format!(r#"{{"cards":{{"{number}":{share}}}}}"#));
        let reply = vault.trace.dispatch([sent]).await.remove(0);
        assert!(reply.is_error() && !reply.text().contains(number), "{}", reply.text());
        vault.assert_nothing_holds(number).await;
    }
}
