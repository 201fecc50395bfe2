//! A tool's own code, bound to one call's arguments. A hook that the tool lacks is never asked.

use std::error::Error;

use serde_json::Value;

use super::returns::{Abilities, Returned};
use crate::arguments::recorded::Recorder;
use crate::data::declaration::{Declaration, Outcome};
use crate::data::resource::IntoResources;
use crate::data::seen::Seen;
use crate::gate::call::Call;
use crate::gate::objection::Objection;
use crate::gate::runtime::BoxFuture;
use crate::rules::targets::{Targets, target};

/// An async hook's answer, or `None` if the state that it names is not at hand.
pub type Asked<'a, T> = Option<BoxFuture<'a, Result<T, String>>>;

/// What is asked before the body, while the arguments can still be borrowed.
pub struct Before<'a> {
    pub record: &'a (dyn Fn(&mut Recorder) + Sync),
    pub resources: &'a (dyn Fn(&mut Found<'_>) + Sync),
    pub permitted: &'a (dyn Fn(Call) -> Asked<'a, bool> + Sync),
    pub check: &'a (dyn Fn(&Call) -> Result<(), Objection> + Sync),
    pub confirm: &'a (dyn Fn(&Call) -> bool + Sync),
    pub preview: &'a (dyn Fn(Call) -> Asked<'a, Value> + Sync),
}

impl Before<'_> {
    /// Stands in for the hooks that a tool lacks, which are then not compiled for each tool.
    pub const NONE: Self = Self {
        record: &|_| {},
        resources: &|_| {},
        permitted: &|_| None,
        check: &|_| Ok(()),
        confirm: &|_| false,
        preview: &|_| None,
    };
}

type Sees<'a, T> = dyn Fn(&T, &mut Seen, &Call) + Sync + 'a;
type OnError<'a, E> = dyn Fn(&E) -> Option<Outcome> + Sync + 'a;

/// What is asked about the body's result.
pub struct After<'a, R: Returned> {
    pub abilities: Abilities<R>,
    pub sees: Option<&'a Sees<'a, R::Value>>,
    pub on_error: Option<&'a OnError<'a, R::Error>>,
    /// The error as a `dyn Error`, if its type is one.
    pub source: fn(&R::Error) -> Option<&(dyn Error + 'static)>,
    /// A value from JSON, if its type can be deserialised.
    pub decode: fn(&str) -> Option<R::Value>,
}

/// Takes what `resource` and `reads` hooks return.
pub struct Found<'a> {
    pub(super) tool: &'a Declaration,
    pub(super) targets: &'a mut Targets,
    pub(super) failure: Option<String>,
}

impl Found<'_> {
    pub fn add(&mut self, resources: impl IntoResources) {
        self.take(resources, true);
    }

    pub fn add_read(&mut self, resources: impl IntoResources) {
        self.take(resources, false);
    }

    fn take(&mut self, resources: impl IntoResources, own: bool) {
        let added = resources
            .add_to(&mut |resource, needs| self.targets.push(target(self.tool, resource, own, needs)));
        self.failure = self.failure.take().or(added.err());
    }
}
