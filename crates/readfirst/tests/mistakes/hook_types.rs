use readfirst::tool;

#[tool(kind = "write", needs = "nothing", requires = "pay", confirm = |cents| cents.is_empty())]
fn wrong_argument_type(cents: u64) -> Result<u64, String> {
    Ok(cents)
}

#[tool(kind = "read", resource = |id| id.len())]
fn wrong_result(id: &str) -> Result<usize, String> {
    Ok(id.len())
}

fn main() {}
