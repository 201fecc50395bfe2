use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The right to make one kind of change. Implement `From<YourEnum>` to avoid strings.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Capability(SmolStr);

impl Capability {
    /// Its name.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Capability {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl From<String> for Capability {
    fn from(name: String) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A table of roles and the capabilities that each holds. It deserialises from a map of lists.
///
/// ```
/// use readfirst::{Roles, Scope};
///
/// let roles = Roles::new().role("support", ["cancel_order", "refund"]);
/// let scope = Scope::new("alice").role(&roles, "support")?;
/// assert!(scope.holds("refund"));
/// # Ok::<(), readfirst::UnknownRole>(())
/// ```
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Roles(BTreeMap<String, Vec<Capability>>);

impl Roles {
    /// A table with no roles.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `capabilities` to the role `name`.
    #[must_use]
    pub fn role(
        mut self,
        name: impl Into<String>,
        capabilities: impl IntoIterator<Item: Into<Capability>>,
    ) -> Self {
        self.0.entry(name.into()).or_default().extend(capabilities.into_iter().map(Into::into));
        self
    }

    pub(crate) fn capabilities(&self, name: &str) -> Result<&[Capability], UnknownRole> {
        self.0.get(name).map(Vec::as_slice).ok_or_else(|| UnknownRole(name.to_owned()))
    }
}

/// The [`Roles`] table has no role of this name.
#[derive(Debug, Clone, thiserror::Error)]
#[error("there is no role named {0:?}")]
pub struct UnknownRole(String);
