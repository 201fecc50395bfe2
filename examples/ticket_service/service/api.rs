//! The JSON routes. Who may do what to a plan is the gate's to say.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use readfirst::audit::{Query, Row};
use readfirst::plan::{Plan, Review};
use readfirst::{GateError, Id};
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::tickets::Ticket;
use super::users::{User, plans_for};
use super::{Service, planner};

type App = State<Arc<Service>>;
type Reply<T> = Result<Json<T>, Failure>;

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/tickets", post(add_ticket))
        .route("/tickets/{id}", get(ticket).delete(delete_ticket))
        .route("/tickets/{id}/fix", post(fix))
        .route("/plans", get(plans))
        .route("/plans/{id}", get(review))
        .route("/plans/{id}/audit", get(audit))
        .route("/plans/{id}/approve", post(approve))
        .route("/plans/{id}/reject", post(reject))
        .route("/plans/{id}/apply", post(apply))
}

#[derive(Deserialize)]
struct NewTicket {
    title: String,
    body: String,
}

async fn add_ticket(State(app): App, _: User, Json(new): Json<NewTicket>) -> Reply<Value> {
    Ok(Json(json!({"id": app.tickets.add(&new.title, &new.body)?})))
}

async fn ticket(State(app): App, _: User, Path(id): Path<u32>) -> Reply<Ticket> {
    app.tickets.get(id)?.map(Json).ok_or_else(|| no_ticket(id))
}

async fn delete_ticket(
    State(app): App,
    User(user): User,
    Path(id): Path<u32>,
) -> Result<StatusCode, Failure> {
    if !user.holds("delete_ticket") {
        let (action, capability) = ("deleting a ticket".into(), "delete_ticket".into());
        return Err(GateError::MissingCapability { action, capability }.into());
    }
    app.tickets.delete(id)?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| no_ticket(id))
}

async fn fix(
    State(app): App,
    User(user): User,
    Path(id): Path<u32>,
) -> Result<(StatusCode, Json<Plan>), Failure> {
    app.tickets.get(id)?.ok_or_else(|| no_ticket(id))?;
    Ok((StatusCode::CREATED, Json(planner::plan_fix(&app, user, id).await?)))
}

async fn plans(State(app): App, User(user): User) -> Reply<Vec<Plan>> {
    Ok(Json(app.gate.plans(&user, plans_for(&user)).await?))
}

async fn review(State(app): App, User(user): User, Path(id): Path<Id>) -> Reply<Review> {
    Ok(Json(app.gate.review(&user, id).await?))
}

async fn audit(State(app): App, User(user): User, Path(id): Path<Id>) -> Reply<Vec<Row>> {
    let plan = app.gate.plan(&user, id).await?;
    Ok(Json(app.gate.audit(Query::new().plan(id).limit(plan.steps.len())).await?))
}

async fn approve(State(app): App, User(user): User, Path(id): Path<Id>) -> Reply<Plan> {
    Ok(Json(app.gate.approve(&user, id).await?))
}

async fn reject(State(app): App, User(user): User, Path(id): Path<Id>, reason: String) -> Reply<Plan> {
    Ok(Json(app.gate.reject(&user, id, &reason).await?))
}

async fn apply(State(app): App, User(user): User, Path(id): Path<Id>) -> Reply<Plan> {
    Ok(Json(app.gate.apply(&user, id).await?.plan))
}

fn no_ticket(id: u32) -> Failure {
    Failure {
        status: StatusCode::NOT_FOUND,
        code: "ticket_not_found",
        message: format!("there is no ticket {id}"),
    }
}
