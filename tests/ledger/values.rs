//! Which value a check is given: never one that the model has since been shown to be out of date.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use readfirst::testing::sandbox;
use readfirst::{
    BoxError, GateBuilder, GateError, Resource, ResourceType, Scope, Trace, Version, tool, tools,
};

/// The status of the one order, unless it has been deleted.
#[derive(Clone)]
struct Order(Arc<Mutex<Option<&'static str>>>);

impl Order {
    fn status(&self) -> Option<&'static str> {
        *self.0.lock().unwrap()
    }

    fn set(&self, status: Option<&'static str>) {
        *self.0.lock().unwrap() = status;
    }
}

impl ResourceType for Order {
    async fn canonical(&self, _: &str, _: &Scope) -> Result<String, BoxError> {
        Ok("1".into())
    }

    async fn version(&self, _: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        Ok(Some(self.status().map_or(Version::Absent, Version::new)))
    }
}

#[tool(kind = "read", resource = "order:1")]
async fn get(#[state] order: &Order) -> Result<&'static str> {
    order.status().context("no such order")
}

#[tool(kind = "write", resource = "order:1", needs = "nothing", requires = "shop")]
async fn ship(#[state] order: &Order) -> Result<()> {
    order.set(Some("shipped"));
    Ok(())
}

#[tool(kind = "write", resource = "order:1", requires = "shop",
    check = |call| match &*call.seen::<String>(Resource::from("order:1"))? {
        "pending" => Ok(()),
        status => Err(format!("it is {status}").into()),
    })]
async fn cancel(#[state] order: &Order) -> Result<()> {
    order.set(Some("cancelled"));
    Ok(())
}

async fn having_read(versions: bool) -> (Trace, Order) {
    let order = Order(Arc::new(Mutex::new(Some("pending"))));
    let gate: GateBuilder = sandbox().tools(tools![get, ship, cancel]).state(order.clone());
    let gate = if versions { gate.resource_type("order", order.clone()) } else { gate };
    let trace = gate.build().unwrap().trace(Scope::new("alice").grant("shop"));
    trace.run(get(&order)).await.unwrap();
    (trace, order)
}

async fn refusal(trace: &Trace, order: &Order) -> &'static str {
    trace.run(cancel(order)).await.unwrap_err().downcast_ref::<GateError>().unwrap().code()
}

#[tokio::test]
async fn observing_a_change_takes_the_old_value_away() {
    for versions in [false, true] {
        let (trace, order) = having_read(versions).await;
        if versions {
            order.set(Some("shipped"));
        } else {
            trace.gate().trace(trace.scope().clone()).run(ship(&order)).await.unwrap();
        }
        trace.observe("order:1").await.unwrap();
        assert_eq!(refusal(&trace, &order).await, "not_read");
        trace.run(get(&order)).await.unwrap();
        assert_eq!(refusal(&trace, &order).await, "check_failed");
        assert_eq!(order.status(), Some("shipped"));
    }
}

#[tokio::test]
async fn observing_the_same_state_keeps_the_value() {
    for versions in [false, true] {
        let (trace, order) = having_read(versions).await;
        trace.observe("order:1").await.unwrap();
        trace.run(cancel(&order)).await.unwrap();
        assert_eq!(order.status(), Some("cancelled"));
    }
}

#[tokio::test]
async fn finding_it_gone_takes_the_old_value_away() {
    let (trace, order) = having_read(true).await;
    order.set(None);
    trace.run(get(&order)).await.unwrap_err();
    assert_eq!(refusal(&trace, &order).await, "not_read");
    assert_eq!(order.status(), None);
}

#[tokio::test]
async fn a_value_is_found_under_the_name_that_its_read_used() {
    #[tool(kind = "read", resource = "order:latest")]
    async fn get_latest() -> Result<u32> {
        Ok(7)
    }

    #[tool(kind = "read", check = |call| call.seen::<u32>("order:latest").map(drop))]
    async fn probe() -> Result<()> {
        Ok(())
    }

    let gate = sandbox().tools(tools![get_latest, probe]).resource_type("order", Order(Arc::default()));
    let trace = gate.build().unwrap().trace(Scope::new("alice"));
    assert!(trace.run(probe()).await.is_err());
    trace.run(get_latest()).await.unwrap();
    trace.run(probe()).await.unwrap();
}
