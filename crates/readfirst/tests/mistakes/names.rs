use readfirst::{Resource, tool};

type Result = std::result::Result<(), String>;

#[tool(kind = "read", resource = "order:{order_id}")]
fn unknown_placeholder(id: &str) -> Result { Ok(()) }

#[tool(kind = "read", resource = "{id}")]
fn no_type(id: &str) -> Result { Ok(()) }

#[tool(kind = "read", resource = "order:{db}")]
fn state_in_template(#[state] db: &String) -> Result { Ok(()) }

#[tool(kind = "read", check = |amount| Ok(()))]
fn unknown_hook_argument(cents: u64) -> Result { Ok(()) }

#[tool(kind = "read", check = |db| Ok(()))]
fn state_in_plain_hook(#[state] db: &String) -> Result { Ok(()) }

#[tool(kind = "read", check = async |cents| Ok(()))]
fn async_check(cents: u64) -> Result { Ok(()) }

#[tool(kind = "read", check = verify)]
fn hook_that_is_no_closure() -> Result { Ok(()) }

#[tool(kind = "read", resource = "card:{number}")]
fn redacted_in_template(#[redact] number: &str) -> Result { Ok(()) }

#[tool(kind = "read", resource = |number| Resource::new("card", number))]
fn redacted_in_hook(#[redact] number: &str) -> Result { Ok(()) }

#[tool(kind = "write", needs = "nothing", requires = "pay", reconcile = async |number| Ok(None))]
fn redacted_in_reconcile(#[redact] number: &str) -> Result { Ok(()) }

fn main() {
    let _ = Resource::from("used:here");
}
