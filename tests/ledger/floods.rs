//! Arguments that are huge, deep or oddly spelled.

use anyhow::Result;
use proptest::prelude::*;
use readfirst::{ToolCall, Trace, tool, tools};
use serde_json::Value;

use crate::desk::calls::*;
use crate::desk::{Desk, Versions, open_with};
use crate::support::{code, one, play, seeded};

#[tool(kind = "write", resource = "doc:{ids}", needs = "nothing", requires = "edit")]
async fn tag(#[state] desk: &Desk, ids: Vec<String>, labels: Option<Value>) -> Result<()> {
    ids.iter().for_each(|id| desk.set(id, &labels.as_ref().map(Value::to_string).unwrap_or_default()));
    Ok(())
}

fn open() -> (Desk, Trace) {
    open_with(Versions::ByContent, |gate| gate.tools(tools![tag]))
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn floods_get_a_short_refusal_within_a_memory_cap() {
    use crate::support::{handed_over, run_again, verdict};

    const CAP: usize = 768 << 20;
    if handed_over().is_none() {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit -v {} && exec "$0" "$@""#, CAP >> 10)]);
        // glibc reserves 64 MiB of addresses for each further arena.
        shell.arg(std::env::current_exe().unwrap()).env("MALLOC_ARENA_MAX", "1");
        return run_again(shell, "capped");
    }
    assert!(Vec::<u8>::new().try_reserve_exact(CAP).is_err(), "the cap is not in force");

    let (desk, trace) = open();
    play(&trace, [read("A")]).await;
    let labels = |json: String| ToolCall::new("tag", format!(r#"{{"ids":["A"],"labels":{json}}}"#));
    let patched = |rest: String| ToolCall::new("patch", format!(r#"{{"id":"A",{rest}}}"#));
    // Just under the 4 MiB that a call may have.
    let fill = |piece: &str| piece.repeat(4_000_000 / piece.len());
    let numbered = |each: fn(usize) -> String| (0..300_000).map(each).collect::<Vec<_>>().join(",");
    let floods: [(&str, &dyn Fn() -> ToolCall); 15] = [
        ("far too long", &|| patched(format!(r#""text":"{}""#, "x".repeat(100 << 20)))),
        ("a little too long", &|| patched(format!(r#""text":"{}""#, "x".repeat(5 << 20)))),
        ("deep lists", &|| labels("[".repeat(2_000_000) + &"]".repeat(2_000_000))),
        ("deep objects", &|| labels(fill(r#"{"a":"#))),
        ("depth inside a string", &|| ToolCall::new("tag", format!(r#"{{"ids":"{}"}}"#, fill("[")))),
        ("a repeated field", &|| patched(fill(r#""text":"x","#) + r#""text":"y""#)),
        ("a repeated inner key", &|| labels(format!(r#"{{{}"a":1}}"#, fill(r#""a":0,"#)))),
        ("a key repeated by an escape", &|| patched(r#""text":"x","\u0069d":"B""#.into())),
        ("many unknown fields", &|| patched(numbered(|n| format!(r#""{n}":0"#)))),
        ("many small objects", &|| patched(format!(r#""text":[{}0]"#, fill(r#"{"":0},"#)))),
        ("many resources", &|| {
            ToolCall::new("tag", format!(r#"{{"ids":[{}]}}"#, numbered(|n| format!(r#""{n}""#))))
        }),
        ("a long number", &|| patched(format!(r#""text":{}"#, fill("9")))),
        ("half a surrogate pair", &|| patched(r#""text":"\ud800""#.into())),
        ("a long id of combining marks", &|| touch(&fill("\u{301}"))),
        ("a NUL in an id", &|| touch("A\0")),
    ];
    for (name, flood) in floods {
        let reply = one(&trace, flood()).await;
        assert!(
            ["invalid_arguments", "invalid_resource"].contains(&verdict(&reply)),
            "{name}: {:.200}",
            reply.text()
        );
        assert!(reply.text().len() < 1000, "{name}: {} bytes", reply.text().len());
    }
    assert_eq!(code(&trace, ToolCall::new(fill("\u{202e}"), "{}")).await, "unknown_tool");
    assert_eq!([desk.text("A"), desk.text("B")], ["a1\na2", "b1\nb2"]);
    play(&trace, [patch("A", "!")]).await;
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_odd_id_is_itself_and_no_other(id in ODD, suffix in ODD) {
        let (desk, trace) = open();
        let lookalike = id.clone() + &suffix;
        [&id, &lookalike].into_iter().for_each(|id| desk.set(id, "text"));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let remedy = one(&trace, patch(&id, "!")).await.refusal().unwrap().remedy().cloned();
            play(&trace, remedy).await;
            let resumed = trace.gate().resume(&trace.snapshot(), trace.scope().clone()).unwrap();
            assert_eq!(code(&resumed, patch(&lookalike, "!")).await, "not_read");
            play(&resumed, [patch(&id, "!")]).await;
        });
        prop_assert_eq!([desk.text(&id), desk.text(&lookalike)], ["text!", "text"]);
    }
}

const ODD: &str = "[aé:/%!*\"\\\\ \n\u{1b}\u{301}\u{200b}\u{202e}\u{feff}\u{fffd}İß𝒜\u{10ffff}]{1,8}";
