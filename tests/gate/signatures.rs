//! Every form of signature and hook that `#[tool]` takes, called both ways.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use readfirst::{
    BoxError, Call, Capability, Gate, GateError, Memory, Needs, Outcome, Resource, Scope, Tool, Trace, tool,
    tools,
};
use serde_json::json;

use crate::shop::{code, say};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// Show a note.
    #[tool(kind = "read", resource = "note:{id}", permitted = async |self, id| self.lines().len() < 9 && *id != 13)]
    async fn show(&self, id: u32) -> Result<u32, GateError> {
        Ok(id)
    }

    #[tool(kind = "write", resource = "note:{id}", requires = Right::Edit)]
    fn append(&self, id: u32, mut text: String) -> std::io::Result<()> {
        text.push('!');
        Self::push(self, format!("{id} {text}"));
        Ok(())
    }
}

enum Right {
    Edit,
}

impl From<Right> for Capability {
    fn from(Right::Edit: Right) -> Self {
        "edit".into()
    }
}

fn trace(tools: Vec<Tool>, log: &Log) -> Trace {
    let gate =
        Gate::builder(Memory::new()).tools(tools).state(log.clone()).state(Arc::new(7_u8) as Arc<dyn Named>);
    gate.sandbox().build().unwrap().trace(Scope::new("alice").grant(Right::Edit))
}

#[tokio::test]
async fn methods_take_their_receiver_as_state() {
    let log = Log::default();
    let trace = trace(tools![Log::show, Log::append], &log);
    assert!(trace.run_sync(|| log.append(1, "blind".into())).is_err());
    assert_eq!(code(&trace, "show", json!({"id": 13})).await, "out_of_scope");
    assert_eq!(trace.run(log.show(1)).await, Ok(1));
    trace.run_sync(|| log.append(1, "direct".into())).unwrap();
    assert_eq!(say(&trace, "append", json!({"id": 1, "text": "sent"})).await, "Done.");
    assert_eq!(log.lines(), ["1 direct!", "1 sent!"]);
}

#[test]
fn plain_functions_need_no_runtime() {
    #[tool(kind = "write", needs = "nothing", requires = "edit", permitted = async || {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        true
    })]
    fn stamp(#[state] log: Log) -> Result<(), String> {
        log.push("stamped".into());
        Ok(())
    }

    let log = Log::default();
    trace(tools![stamp], &log).run_sync(|| stamp(log.clone())).unwrap();
    assert_eq!(log.lines(), ["stamped"]);
}

trait Named: Send + Sync {
    fn name(&self) -> String;
}

impl Named for u8 {
    fn name(&self) -> String {
        self.to_string()
    }
}

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Leg {
    number: String,
}

#[tokio::test]
async fn borrowed_parameters_are_lent_even_when_the_json_has_escapes() {
    #[tool(kind = "read", resource = ["leg:{legs.number}", "kind:{type}"])]
    async fn borrow<'a>(
        #[state] named: &dyn Named,
        text: &'a str,
        maybe: Option<&'a str>,
        words: &[&str],
        more: Option<Vec<&str>>,
        path: &Path,
        legs: &[Leg],
        first: &Leg,
        r#type: Option<u8>,
        #[serde(default, rename = "extraFields")] extra: BTreeMap<String, u8>,
    ) -> anyhow::Result<String> {
        let call = Call::current().unwrap();
        let resources: Vec<_> = call.resources().collect();
        Ok(format!(
            "{} {text} {maybe:?} {words:?} {more:?} {path:?} {} {} {type:?} {extra:?} {resources:?}",
            named.name(),
            legs.len(),
            first.number
        ))
    }

    let arguments = json!({
        "text": "a\"b", "maybe": "m", "words": ["x\n"], "more": ["y"], "path": "p/q", "type": 3,
        "legs": [{"number": "B"}, {"number": "A"}], "first": {"number": "F"}, "extraFields": {"k": 1},
    });
    assert_eq!(
        say(&trace(tools![borrow], &Log::default()), "borrow", arguments).await,
        r#"7 a"b Some("m") ["x\n"] Some(["y"]) "p/q" 2 F Some(3) {"k": 1} ["kind:3", "leg:A", "leg:B"]"#
    );
}

#[tokio::test]
async fn every_listed_error_type_carries_a_refusal() {
    #[derive(Debug, thiserror::Error)]
    enum Own {
        #[error(transparent)]
        Gate(#[from] GateError),
    }

    macro_rules! refuses_through {
        ($($name:ident: $error:ty),*) => {$({
            #[tool(kind = "write", needs = "nothing", requires = "nobody_has_this")]
            async fn $name(#[state] log: &Log) -> Result<(), $error> {
                log.push("ran".into());
                Ok(())
            }

            let log = Log::default();
            let error = trace(tools![$name], &log).run($name(&log)).await.unwrap_err();
            assert!(error.to_string().contains("requires the capability nobody_has_this"), "{error}");
            assert!(log.lines().is_empty());
        })*};
    }

    refuses_through!(a: anyhow::Error, b: BoxError, c: std::io::Error, d: String, e: GateError, f: Own);
}

#[tokio::test]
async fn every_hook_takes_its_arguments_by_name() {
    #[tool(kind = "read", resource = |ids| ids.iter().map(|id| Resource::new("doc", id)).collect::<Vec<_>>(),
        sees = |ids, output, seen| seen.own().version(ids.len() + output))]
    async fn look(ids: Vec<u32>) -> anyhow::Result<usize> {
        Ok(ids.len())
    }

    #[tool(
        kind = "write", requires = ["edit"], name = "copy_doc", description = "Copy.", timeout = "30s",
        resource = |to| Ok(Resource::new("doc", to.parse::<u32>()?).needs(Needs::Part)),
        reads = "doc:{from}", side_effects = "tells the owner", preconditions = "look",
        external, repeatable = true, reversible = false,
        permitted = async |log, to, call| Ok(log.lines().len() < to.parse::<usize>()? && call.scope().actor() == "alice"),
        check = |from, call| {
            let count: usize = call.seen(Resource::new("doc", from))?;
            if count > 2 { Err("too many".into()) } else { Ok(()) }
        },
        confirm = |from| *from > 100,
        preview = async |to| format!("would write {to}"),
        reconcile = async |log, to, call| Ok(log.lines().contains(&format!("{to} {}", call.key())).then_some(())),
        on_error = |error, to| error.to_string().contains(to).then_some(Outcome::Failed),
    )]
    async fn copy(#[state] log: &Log, from: u32, to: &str) -> anyhow::Result<()> {
        log.push(format!("{from} to {to} at {:?}", Call::current().unwrap().version().unwrap().token()));
        Ok(())
    }

    let log = Log::default();
    let trace = trace(tools![look, copy], &log);
    assert_eq!(code(&trace, "copy_doc", json!({"from": 1, "to": "x"})).await, "invalid_resource");
    assert_eq!(code(&trace, "copy_doc", json!({"from": 1, "to": "0"})).await, "out_of_scope");
    say(&trace, "look", json!({"ids": [1, 2, 3]})).await;
    assert_eq!(code(&trace, "copy_doc", json!({"from": 1, "to": "2"})).await, "check_failed");
    assert_eq!(code(&trace, "copy_doc", json!({"from": 101, "to": "2"})).await, "not_read");
    say(&trace, "look", json!({"ids": [101, 1]})).await;
    assert_eq!(code(&trace, "copy_doc", json!({"from": 101, "to": "2"})).await, "approval_required");
    trace.run(copy(&log, 1, "2")).await.unwrap();
    assert_eq!(log.lines(), [r#"1 to 2 at Some("6")"#]);
    assert_eq!(trace.tools()[1].description, "Copy.\n\nSide effects: tells the owner");
}

mod lookup {
    #[readfirst::tool(kind = "read")]
    pub async fn lookup() -> Result<u8, String> {
        Ok(1)
    }
}

#[tokio::test]
async fn a_tool_can_be_imported_renamed_and_share_its_modules_name() {
    mod layout {
        pub mod write {
            #[readfirst::gated(kind = "read")]
            pub fn write() -> Result<u8, String> {
                Ok(2)
            }
        }
        pub use write::write;
    }
    use layout::write;
    use lookup::lookup as find;

    let trace = trace(tools![find, write], &Log::default());
    assert_eq!(say(&trace, "lookup", json!({})).await, "1");
    assert_eq!(say(&trace, "write", json!({})).await, "2");
}

#[tokio::test]
async fn a_result_may_borrow() {
    #[tool(kind = "read")]
    async fn motto() -> Result<&'static str, String> {
        Ok("read first")
    }

    #[tool(kind = "read")]
    async fn first_word(text: &str) -> Result<Option<&str>, String> {
        Ok(text.split(' ').next())
    }

    struct Sign(String);

    impl Sign {
        #[tool(kind = "read")]
        fn text(&self, language: &str) -> Result<std::borrow::Cow<'_, str>, String> {
            if language == "en" { Ok(self.0.as_str().into()) } else { Err("no translation".into()) }
        }
    }

    let gate =
        Gate::builder(Memory::new()).tools(tools![motto, first_word, Sign::text]).state(Sign("open".into()));
    let trace = gate.build().unwrap().trace(Scope::new("alice"));
    assert_eq!(say(&trace, "text", json!({"language": "en"})).await, "open");
    assert_eq!(say(&trace, "motto", json!({})).await, "read first");
    assert_eq!(say(&trace, "first_word", json!({"text": "then write"})).await, "then");
    assert_eq!(trace.run(first_word("then write")).await, Ok(Some("then")));
}
