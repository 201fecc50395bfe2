//! Who is asking. Tokens are made afresh at each start.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use readfirst::Scope;
use readfirst::plan::{PlanQuery, REVIEW};

use super::Service;
use super::failure::Failure;

pub struct Users {
    /// Each token's user, and the cookie that their browser gets in its place.
    tokens: HashMap<String, (Scope, String)>,
    cookies: HashMap<String, Scope>,
}

impl Users {
    /// Alice and Bob are developers who review each other's plans. Carol can only ask for fixes.
    pub fn new() -> Result<Self> {
        let developer = |name| Scope::new(name).grant("create_branch").grant("delete_ticket").grant(REVIEW);
        let mut users = Self { tokens: HashMap::new(), cookies: HashMap::new() };
        for scope in [developer("alice"), developer("bob"), Scope::new("carol")] {
            let cookie = secret()?;
            users.cookies.insert(cookie.clone(), scope.clone());
            users.tokens.insert(secret()?, (scope, cookie));
        }
        Ok(users)
    }

    pub fn token(&self, name: &str) -> Option<&str> {
        self.tokens.iter().find(|(_, (scope, _))| scope.actor() == name).map(|(token, _)| token.as_str())
    }

    pub fn cookie_for(&self, token: &str) -> Option<&str> {
        self.tokens.get(token).map(|(_, cookie)| cookie.as_str())
    }

    pub fn with_cookie(&self, cookie: &str) -> Option<&Scope> {
        self.cookies.get(cookie)
    }
}

/// Someone who is no reviewer sees only their own plans, and saying so spares reading the rest.
pub fn plans_for(user: &Scope) -> PlanQuery {
    if user.holds(REVIEW) { PlanQuery::new() } else { PlanQuery::new().proposer(user.actor()) }
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no randomness: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// The user whose bearer token a request carries.
pub struct User(pub Scope);

impl FromRequestParts<Arc<Service>> for User {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, service: &Arc<Service>) -> Result<Self, Failure> {
        let header = request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let user = header.and_then(|header| service.users.tokens.get(header.strip_prefix("Bearer ")?));
        user.map(|(scope, _)| Self(scope.clone())).ok_or_else(|| Failure {
            status: StatusCode::UNAUTHORIZED,
            code: "unauthorized",
            message: "send a user's token as `Authorization: Bearer TOKEN`".into(),
        })
    }
}
