//! rig's `ToolSet::execute`, with no gate and no audit.

use std::convert::Infallible;
use std::hint::black_box;

use rig_agent::tool::{Tool, ToolContext, ToolSet};

use crate::{ARGUMENTS, Contestant, RESULT, Receipt, contestant, work};

struct Annotate;

#[derive(serde::Deserialize)]
struct Arguments {
    table: String,
    id: u64,
    note: String,
}

impl Tool for Annotate {
    const NAME: &'static str = "annotate";
    type Args = Arguments;
    type Output = Receipt;
    type Error = Infallible;

    fn description(&self) -> String {
        String::new()
    }

    fn parameters(&self) -> serde_json::Value {
        serde_json::json!({"type": "object"})
    }

    async fn call(&self, _: &mut ToolContext, arguments: Arguments) -> Result<Receipt, Infallible> {
        Ok(work(&arguments.table, arguments.id, &arguments.note))
    }
}

pub fn dispatched() -> Contestant {
    let (tools, mut context) = (ToolSet::from_tools(vec![Annotate]), ToolContext::default());
    contestant(async move || {
        let result = tools.execute(black_box("annotate"), black_box(ARGUMENTS), &mut context).await;
        assert_eq!(result.output().render(), RESULT);
    })
}
