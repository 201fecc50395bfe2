use serde_json::Value;

use super::id::Id;
use super::resource::Resource;
use super::row::{Row, Status};
use super::text::{at_path, scalar};
use super::time::Timestamp;

/// Which audit rows to fetch. Every filter that is set must hold. Rows come newest first, by
/// start time and then by id.
///
/// ```
/// use std::time::Duration;
/// use readfirst::audit::{Query, Timestamp};
///
/// let month = Duration::from_secs(30 * 24 * 3600);
/// let query = Query::new().resource("account:4471").writes().since(Timestamp::now() - month);
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is documented on the method that sets it")]
pub struct Query {
    pub id: Option<Id>,
    pub tenant: Option<String>,
    pub actor: Option<String>,
    pub trace: Option<Id>,
    pub plan: Option<Id>,
    pub tool: Option<String>,
    pub status: Option<Status>,
    pub writes: bool,
    pub resource: Option<Resource>,
    pub argument: Option<(String, String)>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub after: Option<(Timestamp, Id)>,
    pub limit: usize,
}

impl Default for Query {
    fn default() -> Self {
        Self::new()
    }
}

impl Query {
    /// The latest 100 rows of the default tenant.
    #[must_use]
    pub fn new() -> Self {
        Self {
            id: None,
            tenant: Some(String::new()),
            actor: None,
            trace: None,
            plan: None,
            tool: None,
            status: None,
            writes: false,
            resource: None,
            argument: None,
            since: None,
            until: None,
            after: None,
            limit: 100,
        }
    }

    /// Only the row of this call.
    #[must_use]
    pub fn id(self, id: Id) -> Self {
        Self { id: Some(id), ..self }
    }

    /// This tenant's rows, in place of the default tenant's.
    #[must_use]
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// The rows of every tenant.
    #[must_use]
    pub fn all_tenants(self) -> Self {
        Self { tenant: None, ..self }
    }

    /// Only calls made for this actor.
    #[must_use]
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { actor: Some(actor.into()), ..self }
    }

    /// Only calls of this trace.
    #[must_use]
    pub fn trace(self, trace: Id) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Only the steps of this plan.
    #[must_use]
    pub fn plan(self, plan: Id) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Only calls to this tool.
    #[must_use]
    pub fn tool(self, tool: impl Into<String>) -> Self {
        Self { tool: Some(tool.into()), ..self }
    }

    /// Only rows that have this status now.
    #[must_use]
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only calls to write and destructive tools.
    #[must_use]
    pub fn writes(self) -> Self {
        Self { writes: true, ..self }
    }

    /// Only calls that name this resource, given in canonical form.
    #[must_use]
    pub fn resource(self, resource: impl Into<Resource>) -> Self {
        Self { resource: Some(resource.into()), ..self }
    }

    /// Only calls with `value` at `path` in their arguments, such as `"to"` or `"items.sku"`.
    /// Lists are looked through, and values compare as text, so `42` matches `"42"`.
    #[must_use]
    pub fn argument(self, path: impl Into<String>, value: impl std::fmt::Display) -> Self {
        Self { argument: Some((path.into(), value.to_string())), ..self }
    }

    /// Only calls that started at or after `time`.
    #[must_use]
    pub fn since(self, time: impl Into<Timestamp>) -> Self {
        Self { since: Some(time.into()), ..self }
    }

    /// Only calls that started before `time`.
    #[must_use]
    pub fn until(self, time: impl Into<Timestamp>) -> Self {
        Self { until: Some(time.into()), ..self }
    }

    /// The page that follows the one ending with `last`.
    #[must_use]
    pub fn after(self, last: &Row) -> Self {
        Self { after: Some((last.started, last.id)), ..self }
    }

    /// At most this many rows.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Whether `row` passes every filter. A store may narrow by its indexes and leave the rest to this.
    #[must_use]
    pub fn matches(&self, row: &Row) -> bool {
        let origin = &row.origin;
        self.id.is_none_or(|id| id == row.id)
            && self.tenant.as_ref().is_none_or(|tenant| *tenant == origin.tenant)
            && self.actor.as_ref().is_none_or(|actor| *actor == origin.actor)
            && self.trace.is_none_or(|trace| trace == origin.trace)
            && self.plan.is_none_or(|id| origin.plan.as_ref().is_some_and(|plan| plan.id == id))
            && self.tool.as_ref().is_none_or(|tool| *tool == row.tool)
            && self.status.is_none_or(|status| status == row.status)
            && (!self.writes || row.kind.writes())
            && self.resource.as_ref().is_none_or(|wanted| row.resources().any(|resource| resource == wanted))
            && self.since.is_none_or(|since| row.started >= since)
            && self.until.is_none_or(|until| row.started < until)
            && self.after.is_none_or(|last| (row.started, row.id) < last)
            && self.argument.as_ref().is_none_or(|(path, value)| has_argument(row, path, value))
    }
}

fn has_argument(row: &Row, path: &str, wanted: &str) -> bool {
    let arguments: Value = serde_json::from_str(&row.arguments).unwrap_or_default();
    let mut found = Vec::new();
    at_path(&arguments, &path.split('.').collect::<Vec<_>>(), &mut found);
    found.into_iter().filter_map(scalar).any(|value| value == wanted)
}
