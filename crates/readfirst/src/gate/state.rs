//! Values that tools get from the gate or the trace, found by type.

use std::any::{Any, TypeId, type_name};
use std::sync::{Arc, OnceLock};

type Value = Arc<dyn Any + Send + Sync>;

/// A list that only grows, so that a call can borrow from it with no lock and no reference count.
#[derive(Default, Clone)]
pub(crate) struct States(OnceLock<Box<(Value, States)>>);

impl States {
    pub(crate) fn push(&self, value: Value) {
        let (mut list, mut node) = (self, Box::new((value, Self::default())));
        while let Err(unplaced) = list.0.set(node) {
            node = unplaced;
            list = list.0.get().map_or(list, |taken| &taken.1);
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        std::iter::successors(self.0.get(), |node| node.1.0.get()).map(|node| &node.0)
    }

    /// The last value that `pick` accepts.
    pub(crate) fn find<S: ?Sized>(&self, pick: fn(&dyn Any) -> Option<&S>) -> Option<&S> {
        self.values().filter_map(|value| pick(&**value)).last()
    }
}

/// Accepts an `S` or an `Arc<S>`.
pub fn sized<S: 'static>(value: &dyn Any) -> Option<&S> {
    value.downcast_ref().or_else(|| shared(value))
}

/// Accepts an `Arc<S>`, which is how a trait object is supplied.
pub fn shared<S: ?Sized + 'static>(value: &dyn Any) -> Option<&S> {
    value.downcast_ref::<Arc<S>>().map(Arc::as_ref)
}

/// State that a tool cannot run without.
#[derive(Debug, Clone)]
pub(crate) struct Wanted {
    pub(crate) name: &'static str,
    forms: [TypeId; 2],
}

impl Wanted {
    pub(crate) fn of<S: ?Sized + 'static>() -> Self {
        Self { name: type_name::<S>(), forms: [TypeId::of::<S>(), TypeId::of::<Arc<S>>()] }
    }

    pub(crate) fn is_met(&self, states: &States, promised: &[TypeId]) -> bool {
        let supplied = states.values().map(|value| Any::type_id(&**value));
        supplied.chain(promised.iter().copied()).any(|form| self.forms.contains(&form))
    }
}
