//! What the model is told about a tool.

use readfirst::{Gate, Memory, Scope, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shop::Shop;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speed {
    /// Within a week.
    Standard,
    Express,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Parcel {
    /// In grams.
    weight: f64,
    inside: Vec<Parcel>,
}

/// Quote a shipment.
///
/// Prices include tax.
#[tool(kind = "read")]
async fn quote(
    #[state] _shop: &Shop,
    /// The order's id.
    id: &str,
    #[schemars(range(max = 9))] copies: Option<u32>,
    speed: Option<Speed>,
    parcel: Parcel,
) -> Result<String, String> {
    Ok(json!([id, copies, speed, parcel]).to_string())
}

#[tool(kind = "read")]
async fn ping() -> Result<(), String> {
    Ok(())
}

#[test]
fn the_schema_comes_from_the_signature_and_is_portable() {
    let gate = Gate::builder(Memory::new()).tools(tools![quote, ping]).state(Shop::new()).build().unwrap();
    let tools = gate.trace(Scope::new("alice")).tools();
    assert_eq!(tools[0].description, "Quote a shipment.\n\nPrices include tax.");
    let mut schema = tools[0].parameters.clone();
    schema["properties"]["speed"]["enum"].as_array_mut().unwrap().sort_by_key(ToString::to_string);
    assert_eq!(
        schema,
        json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["id", "parcel"],
            "properties": {
                "id": {"type": "string", "description": "The order's id."},
                "copies": {"type": "integer", "minimum": 0, "maximum": 9},
                "speed": {"type": "string", "enum": ["express", "standard"], "description": "\"standard\": Within a week."},
                "parcel": {
                    "type": "object",
                    "required": ["weight", "inside"],
                    "properties": {
                        "weight": {"type": "number", "description": "In grams."},
                        "inside": {"type": "array", "items": {"type": "object"}},
                    },
                },
            },
        })
    );
    assert_eq!(
        tools[1].parameters,
        json!({"type": "object", "properties": {}, "additionalProperties": false})
    );
}
