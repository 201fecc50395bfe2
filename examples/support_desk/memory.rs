//! What both policies recall of a conversation: records as they now stand, and what is left to spend.

use std::collections::HashMap;

use readfirst::{Call, Objection, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type Checked = Result<(), Objection>;

/// Prices are floats, so amounts this close are the same.
pub const HALF_CENT: f64 = 0.005;

pub fn require(holds: bool, otherwise: impl Into<Objection>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// The order or reservation that a result is.
pub fn record_in(result: &Value) -> Option<Resource> {
    let named = |kind, field: &str| Some(Resource::new(kind, result[field].as_str()?));
    named("order", "order_id").or_else(|| named("reservation", "reservation_id"))
}

/// A record as the model last read it, or as its own latest write left it, even one in this turn.
pub fn latest<T: DeserializeOwned>(call: &Call, record: Resource) -> Result<T, Objection> {
    let calls = call.earlier()?;
    match calls.iter().rfind(|earlier| record_in(&earlier.result()).as_ref() == Some(&record)) {
        Some(write) if write.kind().writes() => Ok(T::deserialize(write.result())?),
        _ => call.seen(record),
    }
}

/// An entry in a record's payment history, or one that a booking asks for.
#[derive(Deserialize)]
pub struct Payment {
    #[serde(alias = "payment_id")]
    pub payment_method_id: String,
    pub amount: f64,
    transaction_type: Option<String>,
}

#[derive(Deserialize)]
struct Profile {
    payment_methods: HashMap<String, Method>,
}

#[derive(Deserialize)]
struct Method {
    /// Only gift cards and certificates have one.
    #[serde(alias = "amount")]
    balance: Option<f64>,
}

/// The payment method must be the user's own and cover `amount`, as far as the model has been shown.
pub fn can_pay(call: &Call, user_id: &str, method_id: &str, amount: f64) -> Checked {
    let Ok(profile) = call.seen::<Profile>(Resource::new("user", user_id)) else { return Ok(()) };
    let method = (profile.payment_methods.get(method_id))
        .ok_or_else(|| format!("{method_id} is not one of the payment methods of {user_id}."))?;
    let Some(balance) = method.balance else { return Ok(()) };
    let spent = spent_since_profile(call, method_id)?;
    let left = if method_id.starts_with("certificate") && spent > 0.0 { 0.0 } else { balance - spent };
    require(
        amount < left + HALF_CENT,
        format!("{method_id} has ${left:.2} left, and this costs ${amount:.2}."),
    )
}

/// What this conversation's own writes have charged to a method since its balance was shown.
fn spent_since_profile(call: &Call, method_id: &str) -> Result<f64, Objection> {
    let (mut spent, mut entries_known) = (0.0, HashMap::new());
    for earlier in call.earlier()? {
        let result = earlier.result();
        if earlier.tool() == "get_user_details" {
            spent = 0.0;
        }
        let Some(record) = record_in(&result) else { continue };
        let history = Vec::<Payment>::deserialize(&result["payment_history"])?;
        let known =
            entries_known.insert(record, history.len()).filter(|_| earlier.tool() != "book_reservation");
        if earlier.kind().writes() {
            let new = history.iter().skip(known.unwrap_or(0));
            spent +=
                new.filter(|entry| entry.payment_method_id == method_id).map(Payment::charge).sum::<f64>();
        }
    }
    Ok(spent)
}

impl Payment {
    fn charge(&self) -> f64 {
        if self.transaction_type.as_deref() == Some("refund") { -self.amount } else { self.amount }
    }
}
