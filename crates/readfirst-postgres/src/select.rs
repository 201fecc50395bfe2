//! Building a `select` whose conditions depend on a query.

use readfirst::Id;
use readfirst::audit::Timestamp;
use serde::de::DeserializeOwned;
use tokio_postgres::types::ToSql;

use crate::encode;
use crate::error::Fault;
use crate::pool::Pool;

/// Finds `entry` values, newest first. Its conditions only narrow: the query has the last word.
pub(crate) struct Select {
    from: &'static str,
    /// The columns of time and id that give the order.
    order: (&'static str, &'static str),
    conditions: String,
    parameters: Vec<Box<dyn ToSql + Send + Sync>>,
}

pub(crate) type Place = (Timestamp, Id);

const PAGE: usize = 1000;

impl Select {
    pub(crate) fn new(from: &'static str, order: (&'static str, &'static str)) -> Self {
        Self { from, order, conditions: "true".into(), parameters: Vec::new() }
    }

    pub(crate) fn always(&mut self, condition: &str) {
        self.conditions += &format!(" and {condition}");
    }

    /// Adds `condition` if there is a value for its `$`.
    pub(crate) fn filter(&mut self, condition: &str, value: Option<impl ToSql + Send + Sync + 'static>) {
        if let Some(value) = value {
            self.parameters.push(Box::new(value));
            self.always(&condition.replace('$', &format!("${}", self.parameters.len())));
        }
    }

    pub(crate) fn id(&mut self, column: &str, id: Option<Id>) {
        self.filter(&format!("{column} = $::text::uuid"), id.map(|id| id.to_string()));
    }

    /// Compares as much of a name as the indexes hold.
    pub(crate) fn name(&mut self, column: &str, name: Option<&str>) {
        self.filter(&format!("{column} = left($, 256)"), name.map(|name| encode::text(name).into_owned()));
    }

    pub(crate) fn tenant(&mut self, tenant: Option<&str>) {
        match tenant {
            None => {}
            Some("") => self.always("tenant = ''"),
            named => self.name("tenant <> '' and left(tenant, 256)", named),
        }
    }

    /// The first `limit` entries after `after` that `keep` accepts.
    pub(crate) async fn fetch<T: DeserializeOwned>(
        self,
        pool: &Pool,
        (mut after, limit): (Option<Place>, usize),
        place: impl Fn(&T) -> Place,
        keep: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, Fault> {
        let Self { from, order: (time, id), conditions, parameters } = self;
        let (mut found, mut page) = (Vec::new(), limit.min(PAGE));
        while found.len() < limit {
            let mut bound: Vec<_> = parameters.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
            let mut sql = format!("select entry::text from {from} where {conditions}");
            let last = after.map(|(time, id)| (encode::time(time), id.to_string()));
            if let Some((last_time, last_id)) = &last {
                sql += &format!(
                    " and ({time}, {id}) < (${}, ${}::text::uuid)",
                    bound.len() + 1,
                    bound.len() + 2
                );
                bound.extend([last_time as &(dyn ToSql + Sync), last_id]);
            }
            let rows =
                pool.search(&format!("{sql} order by {time} desc, {id} desc limit {page}"), &bound).await?;
            for row in &rows {
                let entry = encode::from_json(row.try_get(0)?)?;
                after = Some(place(&entry));
                found.extend(Some(entry).filter(&keep));
            }
            if rows.len() < page {
                break;
            }
            page = PAGE.min(page * 2);
        }
        found.truncate(limit);
        Ok(found)
    }
}
