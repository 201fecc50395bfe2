//! What `build()` refuses.

use readfirst::{Gate, GateBuilder, Kind, Memory, Mode, Needs, Scope, Tool, ToolBuilder, tools};
use serde_json::{Value, json};

use crate::shop::*;

fn done(tool: ToolBuilder) -> Tool {
    tool.handler(async |_| Ok(Value::Null))
}

fn read() -> ToolBuilder {
    Tool::builder("t", Kind::Read)
}

fn write(kind: Kind) -> ToolBuilder {
    Tool::builder("t", kind).requires("edit").resource("order:{id}")
}

#[track_caller]
fn assert_fault(gate: GateBuilder, expected: &str) {
    let error = gate.build().unwrap_err();
    assert!(matches!(error.faults(), [fault] if fault.contains(expected)), "{error}");
}

#[test]
fn a_tool_built_at_run_time_obeys_the_attributes_rules() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "object", "properties": {"a": {}}}}});
    let cases = [
        (Tool::builder("get order", Kind::Read), "a name has 1 to 64"),
        (Tool::builder("1st", Kind::Read), "a name has 1 to 64"),
        (Tool::builder("x".repeat(65), Kind::Read), "a name has 1 to 64"),
        (Tool::builder("get_order", Kind::Read), "two tools have this name"),
        (Tool::builder("t", Kind::Write).needs(Needs::Nothing), "`requires`"),
        (Tool::builder("t", Kind::Write).requires("edit"), "must name its `resource`"),
        (read().requires("edit"), "a read cannot have `requires`"),
        (read().side_effect("marks it seen"), "a read cannot have `side_effects`"),
        (read().reads("order:A"), "a read cannot have `reads`"),
        (read().confirm(|_, _| true), "a read cannot have `confirm`"),
        (read().resource("order:{id"), "is never closed"),
        (read().precondition("login"), "`login` is not a registered tool"),
        (read().precondition("t"), "lead back to itself"),
        (read().parameters(json!({"type": "array"})), "of type \"object\""),
        (read().parameters(schema.clone()).resource("order:{ident}"), "have no `ident`"),
        (read().parameters(schema.clone()).resource("order:{id.b}"), "have no `id.b`"),
        (read().parameters(schema).redact("pin"), "have no `pin`"),
        (write(Kind::Destructive).reversible(true), "cannot be `reversible`"),
        (write(Kind::Write).external(true), "needs `on_error`"),
        (write(Kind::Write).repeatable(true), "only an `external` tool"),
        (write(Kind::Write).redact("id"), "`id` is redacted"),
    ];
    for (tool, expected) in cases {
        assert_fault(Shop::new().builder().tools([done(tool)]), expected);
    }
}

#[test]
fn the_gate_as_a_whole_must_fit_together() {
    async fn plain() {}

    let gate = || Gate::builder(Memory::new());
    assert_fault(gate().tools(tools![get_order]), "it needs a `gate::shop::Shop`");
    assert_fault(gate().tools(tools![plain]), "has no `#[tool]` attribute");
    assert_fault(gate().tool_mode("typo", Mode::Shadow), "typo: it is given a mode");
    assert_fault(
        gate().observes("order").tools([done(write(Kind::Write))]).strict(),
        "say whether it is `reversible`",
    );
    gate().observes("order").tools([done(write(Kind::Write).reversible(false))]).strict().build().unwrap();
}

#[test]
fn a_write_that_nothing_can_ground_is_refused_at_start_up() {
    let gate = || Gate::builder(Memory::new()).state(Shop::new()).tools(tools![annotate, list_orders]);
    assert_fault(gate(), "no registered tool can show a `order`");
    for wired in [
        gate().tools(tools![get_order]),
        gate().tools(tools![search_orders]),
        gate().observes("order"),
        gate().mode(Mode::Warn),
    ] {
        wired.build().unwrap();
    }
}

#[test]
fn a_create_needs_no_read_only_where_absence_can_be_told() {
    struct Versioned;
    impl readfirst::ResourceType for Versioned {}

    let gate = |tool| Gate::builder(Memory::new()).tools([done(tool)]);
    let versioned = |tool| gate(tool).resource_type("order", Versioned).resource_type("user", Versioned);
    let create = || write(Kind::Write).needs(Needs::FullOrAbsent);
    versioned(create()).build().unwrap();
    assert_fault(gate(create()), "can show a `order`");
    assert_fault(versioned(write(Kind::Write)), "can show a `order`");
    assert_fault(versioned(create().reads("user:me")), "can show a `user`");
}

#[tokio::test]
async fn a_permitted_hook_without_its_state_refuses_as_unavailable() {
    #[readfirst::tool(kind = "read", permitted = async |shop| shop.note("A").is_some())]
    async fn guarded(#[state] shop: Shop) -> Result<Option<String>, String> {
        Ok(shop.note("A"))
    }

    let gate = Gate::builder(Memory::new()).tools(tools![guarded]).trace_state::<Shop>().build().unwrap();
    let trace = gate.trace(Scope::new("alice"));
    assert_eq!(code(&trace, "guarded", json!({})).await, "unavailable");
    assert_eq!(rows(&trace).await[0].status, readfirst::audit::Status::Refused);
}

#[tokio::test]
async fn state_that_was_promised_and_not_supplied_fails_the_call() {
    let gate = Gate::builder(Memory::new()).tools(tools![list_orders]).trace_state::<Shop>().build().unwrap();
    assert_eq!(code(&gate.trace(Scope::new("alice")), "list_orders", json!({})).await, "unavailable");
    assert_eq!(
        say(&gate.trace(Scope::new("alice")).with_state(Shop::new()), "list_orders", json!({})).await,
        r#"["A","B"]"#
    );
}
