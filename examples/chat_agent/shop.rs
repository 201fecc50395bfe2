//! The tools, over two orders kept in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use readfirst::{Gate, GateBuilder, Memory, tool, tools};
use serde::Serialize;
use tokio::sync::Mutex;

#[derive(Clone)]
pub struct Shop {
    pub orders: Arc<Mutex<BTreeMap<u32, Order>>>,
}

#[derive(Clone, Serialize)]
pub struct Order {
    pub item: &'static str,
    pub status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Status {
    Pending,
    Shipped,
    Cancelled,
}

impl Shop {
    pub fn stocked() -> Self {
        let orders = [
            (42, Order { item: "kettle", status: Status::Pending }),
            (43, Order { item: "teapot", status: Status::Shipped }),
        ];
        Self { orders: Arc::new(Mutex::new(orders.into())) }
    }

    pub fn gate(&self) -> GateBuilder {
        Gate::builder(Memory::new()).tools(tools![get_order, cancel_order]).state(self.clone())
    }
}

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(#[state] shop: &Shop, id: u32) -> anyhow::Result<Order> {
    shop.orders.lock().await.get(&id).cloned().context("there is no such order")
}

/// Cancel an order that has not shipped.
#[tool(kind = "write", resource = "order:{id}", requires = "cancel_order")]
async fn cancel_order(#[state] shop: &Shop, id: u32) -> anyhow::Result<()> {
    let mut orders = shop.orders.lock().await;
    let order = orders.get_mut(&id).context("there is no such order")?;
    anyhow::ensure!(order.status != Status::Shipped, "the order has shipped");
    order.status = Status::Cancelled;
    Ok(())
}
