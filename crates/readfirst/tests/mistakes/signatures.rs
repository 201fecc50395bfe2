use readfirst::tool;

type Result = std::result::Result<(), String>;

#[tool(kind = "read")]
fn returns_nothing() {}

#[tool(kind = "read")]
fn returns_a_string() -> String { String::new() }

#[tool(kind = "read")]
fn generic<T>(value: T) -> Result { Ok(()) }

#[tool(kind = "read")]
fn pattern((a, b): (u8, u8)) -> Result { Ok(()) }

#[tool(kind = "read")]
fn unnamed_limit(#[limit] cents: u64) -> Result { Ok(()) }

struct Shop;

impl Shop {
    #[tool(kind = "read")]
    fn exclusive(&mut self) -> Result { Ok(()) }
}

#[tool(kind = "read")]
struct NotAFunction;

fn main() {
    let _ = readfirst::tools![Shop::exclusive];
}
