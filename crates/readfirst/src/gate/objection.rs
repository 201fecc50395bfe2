use std::fmt::Display;

use crate::data::resource::Resource;

/// Why a `check` will not let a call run. Any error or message converts into one.
///
/// ```
/// use readfirst::Objection;
///
/// fn check(cents: u64) -> Result<(), Objection> {
///     if cents % 100 != 0 {
///         return Err("refunds are in whole dollars".into());
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Objection(pub(super) Reason);

#[derive(Debug, Clone)]
pub(super) enum Reason {
    Message(String),
    Unread(Resource),
}

impl Objection {
    /// The check cannot decide until the model has read `resource`. The call is refused as
    /// `not_read`, with a remedy.
    pub fn needs_read(resource: impl Into<Resource>) -> Self {
        Self(Reason::Unread(resource.into()))
    }
}

impl<M: Display> From<M> for Objection {
    fn from(message: M) -> Self {
        Self(Reason::Message(format!("{message:#}")))
    }
}
