use readfirst::tool;

type Result = std::result::Result<(), String>;

#[tool(resource = "order:{id}")]
fn no_kind(id: &str) -> Result { Ok(()) }

#[tool(kind = "update")]
fn wrong_kind() -> Result { Ok(()) }

#[tool(kind = "write", resource = "order:{id}")]
fn no_requires(id: &str) -> Result { Ok(()) }

#[tool(kind = "write", requires = "edit")]
fn no_resource() -> Result { Ok(()) }

#[tool(kind = "write", needs = "nothing", requires = [])]
fn empty_requires() -> Result { Ok(()) }

#[tool(kind = "write", needs = "all", requires = "edit")]
fn wrong_needs() -> Result { Ok(()) }

#[tool(kind = "read", requires = "view")]
fn read_that_requires() -> Result { Ok(()) }

#[tool(kind = "read", side_effects = "marks it viewed")]
fn read_with_side_effects() -> Result { Ok(()) }

#[tool(kind = "read", confirm = true)]
fn read_to_confirm() -> Result { Ok(()) }

#[tool(kind = "destructive", needs = "nothing", requires = "drop", reversible = true)]
fn reversible_destruction() -> Result { Ok(()) }

#[tool(kind = "write", needs = "nothing", requires = "send", external = true)]
fn external_without_on_error() -> Result { Ok(()) }

#[tool(kind = "write", needs = "nothing", require = "edit")]
fn unknown_key() -> Result { Ok(()) }

#[tool(kind = "read", resource = "a:b", resource = "a:c")]
fn repeated_key() -> Result { Ok(()) }

#[tool(kind = "read", timeout = "30s")]
fn timeout_on_plain_fn() -> Result { Ok(()) }

#[tool(kind = "read", timeout = "soon")]
async fn wrong_timeout() -> Result { Ok(()) }

// Callers of a faulty tool get no error of their own.
fn main() {
    let _ = no_kind("42");
    let _ = readfirst::tools![no_kind, unknown_key];
}
