//! Somebody else's quoting service, and a client for it.
//!
//! The service sends mail as often as it is asked to. It only files each request under its key.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

#[derive(Clone, Serialize, Deserialize)]
pub struct Quote {
    id: u32,
    account: u32,
    pub cents: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub account: u32,
    pub quote: u32,
    pub cents: u64,
    pub key: String,
}

#[derive(Clone)]
pub struct Quoting {
    http: reqwest::Client,
    url: String,
}

impl Quoting {
    pub async fn quote(&self, account: u32, id: u32) -> Result<Quote> {
        json(self.http.get(format!("{}/accounts/{account}/quotes/{id}", self.url))).await
    }

    pub async fn draft(&self, account: u32, cents: u64) -> Result<Quote> {
        json(self.http.post(format!("{}/accounts/{account}/quotes", self.url)).json(&cents)).await
    }

    pub async fn send(&self, request: Receipt) -> Result<Receipt> {
        json(self.http.post(format!("{}/sent", self.url)).json(&request)).await
    }

    pub async fn sent(&self) -> Result<Vec<Receipt>> {
        json(self.http.get(format!("{}/sent", self.url))).await
    }

    pub async fn receipt(&self, key: &str) -> Result<Option<Receipt>> {
        Ok(self.sent().await?.into_iter().find(|receipt| receipt.key == key))
    }
}

async fn json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    Ok(request.send().await?.error_for_status()?.json().await?)
}

/// Starts the service, with one quote drafted, and returns a client for it.
pub async fn serve() -> Result<Quoting> {
    let books = Books { quotes: vec![Quote { id: 1, account: 4471, cents: 90_000 }], sent: Vec::new() };
    let routes = Router::new()
        .route("/accounts/{account}/quotes", post(draft))
        .route("/accounts/{account}/quotes/{id}", get(find))
        .route("/sent", get(list).post(send))
        .with_state(Arc::new(Mutex::new(books)));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(Quoting { http: reqwest::Client::builder().no_proxy().build()?, url })
}

struct Books {
    quotes: Vec<Quote>,
    sent: Vec<Receipt>,
}

type Shared = State<Arc<Mutex<Books>>>;

async fn find(books: Shared, Path(wanted): Path<(u32, u32)>) -> Result<Json<Quote>, StatusCode> {
    let quote = books.lock().await.quotes.iter().find(|quote| (quote.account, quote.id) == wanted).cloned();
    quote.map(Json).ok_or(StatusCode::NOT_FOUND)
}

async fn draft(books: Shared, Path(account): Path<u32>, Json(cents): Json<u64>) -> Json<Quote> {
    let quotes = &mut books.lock().await.quotes;
    let id = quotes.last().map_or(1, |last| last.id + 1);
    Json(quotes.push_mut(Quote { id, account, cents }).clone())
}

async fn list(books: Shared) -> Json<Vec<Receipt>> {
    Json(books.lock().await.sent.clone())
}

async fn send(books: Shared, Json(receipt): Json<Receipt>) -> Json<Receipt> {
    let mut books = books.lock().await;
    books.sent.push(receipt.clone());
    if books.sent.len() == 1 {
        // The mail has left, and the caller will never hear so.
        drop(books);
        std::future::pending::<()>().await;
    }
    Json(receipt)
}
