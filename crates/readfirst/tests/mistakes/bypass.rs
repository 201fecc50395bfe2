#[readfirst::tool(kind = "write", needs = "nothing", requires = "drop")]
fn drop_table() -> Result<(), String> {
    Ok(())
}

fn main() {
    let _ = __readfirst_body_drop_table(readfirst::__private::Pass(()));
}
