#[readfirst::tool(kind = "read")]
async fn cannot_carry_a_refusal() -> Result<(), std::fmt::Error> {
    Ok(())
}

fn main() {}
