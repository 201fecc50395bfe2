//! The shop's written policy, as checks on what the model has been shown.

use std::collections::HashMap;

use readfirst::{Call, Objection, Resource};
use serde::Deserialize;

use crate::memory::{Checked, Payment, can_pay, latest, require};

#[derive(Deserialize)]
struct Order {
    user_id: String,
    status: String,
    items: Vec<Item>,
    payment_history: Vec<Payment>,
}

#[derive(Deserialize)]
struct Item {
    item_id: String,
    product_id: String,
    price: f64,
}

#[derive(Deserialize)]
struct Product {
    variants: HashMap<String, Variant>,
}

#[derive(Deserialize)]
struct Variant {
    available: bool,
    price: f64,
}

pub fn cancel(call: &Call, order_id: &str, reason: &str) -> Checked {
    order_that_is("pending", call, order_id)?;
    require(
        matches!(reason, "no longer needed" | "ordered by mistake"),
        "the reason must be 'no longer needed' or 'ordered by mistake'.",
    )
}

pub fn readdress(call: &Call, order_id: &str) -> Checked {
    unshipped(call, order_id).map(drop)
}

pub fn repay(call: &Call, order_id: &str, method: &str) -> Checked {
    let order = unshipped(call, order_id)?;
    require(!order.was_paid_by(method), "the new payment method must differ from the original one.")?;
    can_pay(call, &order.user_id, method, order.items.iter().map(|item| item.price).sum())
}

pub fn modify(call: &Call, order_id: &str, old: &[String], new: &[String], method: &str) -> Checked {
    swap(call, &order_that_is("pending", call, order_id)?, old, new, method)?;
    require(old != new, "the new items must differ from the old.")
}

pub fn exchange(call: &Call, order_id: &str, old: &[String], new: &[String], method: &str) -> Checked {
    swap(call, &order_that_is("delivered", call, order_id)?, old, new, method)
}

pub fn refund(call: &Call, order_id: &str, items: &[String], method: &str) -> Checked {
    let order = order_that_is("delivered", call, order_id)?;
    order.pick(items)?;
    require(
        order.was_paid_by(method) || method.starts_with("gift_card"),
        "a refund goes to the original payment method or to a gift card.",
    )?;
    can_pay(call, &order.user_id, method, 0.0)
}

fn order_that_is(status: &str, call: &Call, order_id: &str) -> Result<Order, Objection> {
    let order: Order = latest(call, Resource::new("order", order_id))?;
    require(order.status == status, format!("the order is '{}', and must be '{status}'.", order.status))?;
    Ok(order)
}

/// One of the two shops lets an order's address and payment change after its items have.
fn unshipped(call: &Call, order_id: &str) -> Result<Order, Objection> {
    order_that_is("pending (item modified)", call, order_id)
        .or_else(|_| order_that_is("pending", call, order_id))
}

/// Each item becomes an available variant of the same product, and the difference can be paid.
fn swap(call: &Call, order: &Order, old: &[String], new: &[String], method: &str) -> Checked {
    require(old.len() == new.len(), "give one new item for each old one.")?;
    let (products, mut difference) = (call.all_seen::<Product>("product")?, 0.0);
    for (old, new) in order.pick(old)?.into_iter().zip(new) {
        // A variant's id can come from another order, with no look at the product.
        let own = |name: &Resource| name.id() == old.product_id;
        let Some((name, product)) =
            products.iter().find(|(name, product)| own(name) || product.variants.contains_key(new))
        else {
            continue;
        };
        let variant = (product.variants.get(new).filter(|_| own(name)))
            .ok_or_else(|| format!("item {new} is not a variant of the same product as {}.", old.item_id))?;
        require(variant.available, format!("item {new} is not available."))?;
        difference += variant.price - old.price;
    }
    can_pay(call, &order.user_id, method, difference)
}

impl Order {
    fn was_paid_by(&self, method: &str) -> bool {
        self.payment_history.first().is_some_and(|payment| payment.payment_method_id == method)
    }

    /// An id that is listed twice must be in the order twice.
    fn pick(&self, ids: &[String]) -> Result<Vec<&Item>, String> {
        let mut left: Vec<_> = self.items.iter().collect();
        let take = |id: &String| match left.iter().position(|item| item.item_id == *id) {
            Some(index) => Ok(left.swap_remove(index)),
            None => Err(format!("item {id} is not in this order, or is listed too often.")),
        };
        ids.iter().map(take).collect()
    }
}
