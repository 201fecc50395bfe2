use std::any::Any;
use std::future::ready;
use std::sync::Arc;

use smol_str::SmolStr;

use super::current::{Current, guarded};
use super::runtime::BoxFuture;
use super::trace::Trace;
use crate::data::BoxError;
use crate::data::resource::{Resource, Version};
use crate::data::scope::Scope;
use crate::rules::targets::check_key;

/// How the resources of one type are spelled and versioned.
///
/// Reads and writes both ask it, so they cannot disagree on either. With versions, the gate also
/// notices changes that were made without it.
///
/// ```
/// use readfirst::{BoxError, ResourceType, Scope};
///
/// struct Mailboxes;
///
/// impl ResourceType for Mailboxes {
///     async fn canonical(&self, id: &str, _: &Scope) -> Result<String, BoxError> {
///         Ok(id.trim().to_lowercase())
///     }
/// }
/// ```
pub trait ResourceType: Send + Sync + 'static {
    /// Whether an id is a path, so that `"file:{folder}/{name}"` reaches [`canonical`](Self::canonical)
    /// just as it is joined. Otherwise a separator inside any value but the last is percent-encoded.
    const IDS_ARE_PATHS: bool = false;

    /// The one spelling of `id`. Scope patterns, rows and remedies use it, so read tools must
    /// accept it. An error refuses the call, and the model is shown its text.
    fn canonical(&self, id: &str, scope: &Scope) -> impl Future<Output = Result<String, BoxError>> + Send {
        let _ = scope;
        ready(Ok(id.to_owned()))
    }

    /// The present version of the canonical `id`: [`Version::Absent`] if it does not exist, and
    /// `None` if this type has no versions. An error refuses the call.
    fn version(
        &self,
        id: &str,
        scope: &Scope,
    ) -> impl Future<Output = Result<Option<Version>, BoxError>> + Send {
        let _ = (id, scope);
        ready(Ok(None))
    }
}

pub(crate) trait Erased: Any + Send + Sync {
    fn ids_are_paths(&self) -> bool;
    fn canonical<'a>(&'a self, id: &'a str, scope: &'a Scope) -> BoxFuture<'a, Result<String, BoxError>>;
    fn version<'a>(
        &'a self,
        id: &'a str,
        scope: &'a Scope,
    ) -> BoxFuture<'a, Result<Option<Version>, BoxError>>;
}

impl<T: ResourceType> Erased for T {
    fn ids_are_paths(&self) -> bool {
        T::IDS_ARE_PATHS
    }

    fn canonical<'a>(&'a self, id: &'a str, scope: &'a Scope) -> BoxFuture<'a, Result<String, BoxError>> {
        Box::pin(async move { ResourceType::canonical(self, id, scope).await })
    }

    fn version<'a>(
        &'a self,
        id: &'a str,
        scope: &'a Scope,
    ) -> BoxFuture<'a, Result<Option<Version>, BoxError>> {
        Box::pin(async move { ResourceType::version(self, id, scope).await })
    }
}

#[derive(Default, Clone)]
pub(crate) struct Types {
    known: Vec<(SmolStr, Arc<dyn Erased>)>,
    pub(super) repeated: Vec<SmolStr>,
}

impl Types {
    pub(super) fn insert(&mut self, kind: &str, resource_type: impl ResourceType) {
        let kind = kind.trim_end_matches(':');
        if self.get(kind).is_some() {
            self.repeated.push(kind.into());
        }
        self.known.push((kind.into(), Arc::new(resource_type)));
    }

    pub(crate) fn get(&self, kind: &str) -> Option<&dyn Erased> {
        self.known.iter().find(|(known, _)| known == kind).map(|(_, resource_type)| &**resource_type)
    }

    /// The name of the first type that is a `T` and is `wanted`.
    #[cfg(feature = "files")]
    pub(crate) fn kind_of<T: Any>(&self, wanted: impl Fn(&T) -> bool) -> Option<SmolStr> {
        let is_wanted = |known: &dyn Any| known.downcast_ref().is_some_and(&wanted);
        self.known.iter().find(|(_, known)| is_wanted(&**known as &dyn Any)).map(|(kind, _)| kind.clone())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }
}

impl Trace {
    pub(crate) async fn canonical(&self, resource: &Resource) -> Result<Resource, String> {
        check_key(resource)?;
        let Some(kind) = self.gate().0.types.get(resource.kind()) else { return Ok(resource.clone()) };
        let id = ask(resource, kind.canonical(resource.id(), self.scope())).await?;
        let canonical = Resource::new(resource.kind(), id);
        check_key(&canonical).map(|()| canonical)
    }

    pub(crate) async fn version(&self, resource: &Resource) -> Result<Option<Version>, String> {
        let Some(kind) = self.gate().0.types.get(resource.kind()) else { return Ok(None) };
        ask(resource, kind.version(resource.id(), self.scope())).await
    }
}

async fn ask<T>(resource: &Resource, answer: BoxFuture<'_, Result<T, BoxError>>) -> Result<T, String> {
    let answer = guarded(Current::Hidden, answer).await.unwrap_or_else(|panic| Err(panic.into()));
    answer.map_err(|error| format!("{resource}: {error:#}"))
}
