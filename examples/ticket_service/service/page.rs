//! The review page's routes. A browser is known by a cookie, which the JSON routes do not take.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, COOKIE, HOST, ORIGIN, SET_COOKIE,
};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use maud::Markup;
use readfirst::plan::PlanStatus;
use readfirst::{Id, Scope};
use serde::Deserialize;

use super::failure::Failure;
use super::users::plans_for;
use super::{Service, view};

type App = State<Arc<Service>>;

const POLICY: &str = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'";

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(Redirect::to("/review")))
        .route("/review", get(show).post(sign_in))
        .route("/review/{id}", post(decide))
        .route("/review.css", get(([(CONTENT_TYPE, "text/css")], include_str!("review.css"))))
        .layer(from_fn(same_origin_only))
}

/// `SameSite` alone would not do: every port of this machine is the same site.
async fn same_origin_only(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = move |name| headers.get(name).and_then(|value| value.to_str().ok());
    let origin = header(ORIGIN).and_then(|origin| origin.strip_prefix("http://"));
    if !request.method().is_safe() && (origin.is_none() || origin != header(HOST)) {
        return (StatusCode::FORBIDDEN, "This form works only from the review page.").into_response();
    }
    ([(CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-store")], next.run(request).await)
        .into_response()
}

fn signed_in<'a>(app: &'a Service, headers: &HeaderMap) -> Option<&'a Scope> {
    let mut cookies = headers.get(COOKIE)?.to_str().ok()?.split(';');
    cookies.find_map(|cookie| app.users.with_cookie(cookie.trim().strip_prefix("reviewer=")?))
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

async fn sign_in(State(app): App, Form(form): Form<SignIn>) -> Response {
    let Some(cookie) = app.users.cookie_for(form.token.trim()) else {
        return (StatusCode::UNAUTHORIZED, view::sign_in(Some("That is nobody's token."))).into_response();
    };
    let cookie = format!("reviewer={cookie}; HttpOnly; SameSite=Strict; Path=/review");
    ([(SET_COOKIE, cookie)], Redirect::to("/review")).into_response()
}

async fn show(State(app): App, headers: HeaderMap) -> Result<Markup, Failure> {
    match signed_in(&app, &headers) {
        Some(user) => render(&app, user, None).await,
        None => Ok(view::sign_in(None)),
    }
}

#[derive(Deserialize)]
struct Decision {
    action: Action,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Approve,
    Reject,
    Apply,
}

async fn decide(
    State(app): App,
    headers: HeaderMap,
    Path(id): Path<Id>,
    Form(form): Form<Decision>,
) -> Result<Response, Failure> {
    let Some(user) = signed_in(&app, &headers) else {
        return Ok((StatusCode::UNAUTHORIZED, view::sign_in(None)).into_response());
    };
    let done = match form.action {
        Action::Approve => app.gate.approve(user, id).await.map(drop),
        Action::Reject => app.gate.reject(user, id, &form.reason).await.map(drop),
        Action::Apply => app.gate.apply(user, id).await.map(drop),
    };
    Ok(match done.map_err(Failure::from) {
        Ok(()) => Redirect::to("/review").into_response(),
        Err(failure) => (failure.status, render(&app, user, Some(&failure.message)).await?).into_response(),
    })
}

async fn render(app: &Service, user: &Scope, problem: Option<&str>) -> Result<Markup, Failure> {
    let mut pending = Vec::new();
    for status in [PlanStatus::Approved, PlanStatus::Proposed] {
        for plan in app.gate.plans(user, plans_for(user).status(status)).await? {
            pending.push(app.gate.review(user, plan.id).await?);
        }
    }
    let mut ended = app.gate.plans(user, plans_for(user).limit(20)).await?;
    ended.retain(|plan| !plan.status.is_open());
    Ok(view::review(user, &pending, &ended, problem))
}
