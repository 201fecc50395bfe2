use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

/// Something a tool reads or changes, written `type:id`.
///
/// ```
/// use readfirst::Resource;
///
/// let order = Resource::new("order", 42);
/// assert_eq!(order, Resource::from("order:42"));
/// assert_eq!((order.kind(), order.id()), ("order", "42"));
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Key", into = "Key")]
pub struct Resource {
    key: SmolStr,
    /// One call looks a resource up in the locks, the ledger and the store, so it is hashed once.
    hash: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Key(SmolStr);

impl From<Key> for Resource {
    fn from(Key(key): Key) -> Self {
        Self::from_key(key)
    }
}

impl From<Resource> for Key {
    fn from(resource: Resource) -> Self {
        Self(resource.key)
    }
}

impl Hash for Resource {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Resource {
    #[inline]
    pub(crate) fn from_key(key: SmolStr) -> Self {
        Self { hash: hash_text(&key), key }
    }

    /// A hash of this resource as one tenant's.
    #[inline]
    pub(crate) fn hash_within(&self, tenant: &str) -> u64 {
        if tenant.is_empty() { self.hash } else { self.hash ^ hash_text(tenant).rotate_left(1) }
    }

    /// The resource of type `kind` that `id` names.
    pub fn new(kind: &str, id: impl fmt::Display) -> Self {
        Self::from_key(format_smolstr!("{kind}:{id}"))
    }

    /// The part before the first colon.
    #[must_use]
    pub fn kind(&self) -> &str {
        self.key.split_once(':').map_or(&self.key, |(kind, _)| kind)
    }

    /// The part after the first colon.
    #[must_use]
    pub fn id(&self) -> &str {
        self.key.split_once(':').map_or("", |(_, id)| id)
    }

    /// The whole key.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.key
    }

    /// In a `resource` hook, overrides the tool's `needs` for this resource.
    #[must_use]
    pub fn needs(self, needs: Needs) -> (Self, Needs) {
        (self, needs)
    }
}

impl From<&str> for Resource {
    fn from(key: &str) -> Self {
        Self::from_key(key.into())
    }
}

impl From<String> for Resource {
    fn from(key: String) -> Self {
        Self::from_key(key.into())
    }
}

impl From<&Resource> for Resource {
    fn from(resource: &Resource) -> Self {
        resource.clone()
    }
}

impl PartialEq<&str> for Resource {
    fn eq(&self, key: &&str) -> bool {
        self.key == *key
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.key)
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}

/// Seeded at random in each process, so that a model cannot choose ids that collide.
#[inline(never)]
fn hash_text(text: &str) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(text)
}

/// What the model must have seen of a resource before a write to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    /// All of it, as it is now.
    #[default]
    Full,
    /// Some of it, as it is now: enough for a patch.
    Part,
    /// All of it, unless it does not exist: the write may create it.
    FullOrAbsent,
    /// Nothing. The audit row shows that the write rested on no read.
    Nothing,
}

/// An opaque token for one state of a resource: an ETag, a row version, a content hash.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    /// The resource does not exist.
    Absent,
    /// The resource exists. Tokens are only ever compared for equality.
    Token(SmolStr),
}

impl Version {
    /// The version that `token` stands for.
    pub fn new(token: impl fmt::Display) -> Self {
        Self::Token(token.to_smolstr())
    }

    /// The token, unless the resource is absent.
    #[must_use]
    pub fn token(&self) -> Option<&str> {
        match self {
            Self::Absent => None,
            Self::Token(token) => Some(token),
        }
    }
}

/// What a `resource` or `reads` hook may return: a [`Resource`], one with its own [`Needs`], a
/// collection or `Option` of those, or a `Result` of any of them.
#[diagnostic::on_unimplemented(
    message = "a resource hook cannot return `{Self}`",
    label = "return a `Resource`, a collection of them, or a `Result` of either"
)]
pub trait IntoResources {
    /// Hands each resource to `add`.
    ///
    /// # Errors
    /// Why the resources could not be worked out, in words for the model.
    fn add_to(self, add: &mut dyn FnMut(Resource, Option<Needs>)) -> Result<(), String>;
}

impl IntoResources for Resource {
    fn add_to(self, add: &mut dyn FnMut(Resource, Option<Needs>)) -> Result<(), String> {
        add(self, None);
        Ok(())
    }
}

impl IntoResources for (Resource, Needs) {
    fn add_to(self, add: &mut dyn FnMut(Resource, Option<Needs>)) -> Result<(), String> {
        add(self.0, Some(self.1));
        Ok(())
    }
}

impl<R: IntoResources, E: fmt::Display> IntoResources for Result<R, E> {
    fn add_to(self, add: &mut dyn FnMut(Resource, Option<Needs>)) -> Result<(), String> {
        self.map_err(|error| format!("{error:#}"))?.add_to(add)
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty),*) => {$(
        impl<R: IntoResources, $($generics)*> IntoResources for $collection {
            fn add_to(self, add: &mut dyn FnMut(Resource, Option<Needs>)) -> Result<(), String> {
                self.into_iter().try_for_each(|item| item.add_to(add))
            }
        }
    )*};
}

collections!(
    [] Vec<R>, [] Option<R>, [const N: usize] [R; N],
    [] std::collections::BTreeSet<R>, [S] std::collections::HashSet<R, S>
);
