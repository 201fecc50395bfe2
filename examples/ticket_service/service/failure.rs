//! Refusals as HTTP.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use readfirst::GateError;
use readfirst::store::StoreError;
use serde_json::json;

pub struct Failure {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl From<GateError> for Failure {
    fn from(error: GateError) -> Self {
        let status = match error.code() {
            "invalid_plan" => StatusCode::UNPROCESSABLE_ENTITY,
            "plan_not_found" => StatusCode::NOT_FOUND,
            "self_approval_forbidden" | "missing_capability" | "out_of_scope" => StatusCode::FORBIDDEN,
            "audit_unavailable" | "unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self { status, code: error.code(), message: error.to_string() }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        GateError::from(error).into()
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, code: "database", message: error.to_string() }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"code": self.code, "message": self.message}))).into_response()
    }
}
