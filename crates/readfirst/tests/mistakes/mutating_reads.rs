use readfirst::tool;

struct Client;

impl Client {
    fn execute(&self, _sql: &str) {}
    fn post(&self, _url: &str) {}
}

#[tool(kind = "read")]
fn sql(#[state] client: &Client) -> std::io::Result<()> {
    client.execute("UPDATE orders SET viewed = 1");
    Ok(())
}

#[tool(kind = "read")]
fn http(#[state] client: &Client) -> std::io::Result<()> {
    client.post("/orders/42/viewed");
    Ok(())
}

#[tool(kind = "read")]
fn file() -> std::io::Result<()> {
    std::fs::write("viewed", "42")
}

#[tool(kind = "read", read_only_because = "the search endpoint takes a POST")]
fn excused(#[state] client: &Client) -> std::io::Result<()> {
    client.post("/search");
    Ok(())
}

fn main() {}
