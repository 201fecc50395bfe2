//! The service's wiring.

mod api;
mod failure;
pub mod model;
mod page;
mod planner;
pub mod repository;
mod tickets;
mod tools;
mod users;
mod view;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use readfirst::Gate;
use readfirst_sqlite::Sqlite;

use self::model::Model;
use self::repository::{Branches, Files, Repository};
use self::tickets::Tickets;
use self::users::Users;

pub struct Service {
    pub gate: Gate,
    pub users: Users,
    tickets: Tickets,
    model: Arc<dyn Model>,
}

impl Service {
    /// Fills an empty folder with an audit, one ticket and the repository that it is about.
    pub async fn open(folder: &Path, model: Arc<dyn Model>) -> Result<Arc<Self>> {
        let tickets = Tickets::open(&folder.join("tickets.db"))?;
        tickets.add("Wrong greeting", "The shop greets customers with \"Helo\".")?;
        let repository = Repository::create(&folder.join("repository.git")).await?;
        let code = "pub fn greet(name: &str) -> String {\n    format!(\"Helo, {name}!\")\n}\n";
        repository.commit("main", None, "Greet customers", "src/greeting.rs", code).await?;

        let gate = Gate::builder(Sqlite::open(folder.join("audit.db"))?)
            .tools(tools::all())
            .resource_type("file", Files(repository.clone()))
            .resource_type("branch", Branches(repository.clone()))
            .state(tickets.clone())
            .state(repository)
            // The repository is a scratch one, so tests may write to it.
            .sandbox()
            .build()?;
        Ok(Arc::new(Self { gate, users: Users::new()?, tickets, model }))
    }
}

pub fn routes(service: Arc<Service>) -> Router {
    api::routes().merge(page::routes()).with_state(service)
}
