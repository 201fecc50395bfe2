//! The hooks and body of a tool that is built at run time: what `#[tool]` generates, over JSON.

use std::sync::Arc;

use serde_json::Value;

use super::call::Call;
use super::objection::Objection;
use super::path::{After, Before, Delivery, Found, Route, ToolResult, admit, conclude};
use super::runtime::BoxFuture;
use super::tool::{Tool, ToolBuilder};
use crate::arguments::recorded::Recorder;
use crate::data::BoxError;
use crate::data::declaration::{Hook, Outcome};
use crate::data::resource::IntoResources;
use crate::data::seen::Seen;

type Resources = Box<dyn Fn(&Value, &mut Found<'_>) + Send + Sync>;
type Plain<T> = Box<dyn Fn(&Value, &Call) -> T + Send + Sync>;
type Async<T> = Box<dyn Fn(Value, Call) -> BoxFuture<'static, Result<T, String>> + Send + Sync>;
type Sees = Box<dyn Fn(&Value, &Value, &mut Seen) + Send + Sync>;
type OnError = Box<dyn Fn(&BoxError) -> Option<Outcome> + Send + Sync>;

#[derive(Default)]
pub(super) struct Closures {
    resources: Vec<Resources>,
    permitted: Option<Async<bool>>,
    check: Option<Plain<Result<(), Objection>>>,
    confirm: Option<Plain<bool>>,
    preview: Option<Async<Value>>,
    sees: Option<Sees>,
    on_error: Option<OnError>,
}

fn boxed<T, F>(hook: impl Fn(Value, Call) -> F + Send + Sync + 'static) -> Async<T>
where
    F: Future<Output = Result<T, BoxError>> + Send + 'static,
{
    Box::new(move |arguments, call| {
        let answer = hook(arguments, call);
        Box::pin(async { answer.await.map_err(|error| format!("{error:#}")) })
    })
}

/// Each hook is given the arguments as a JSON object.
impl ToolBuilder {
    /// Works out what it reads or changes. The hook is not given redacted arguments.
    pub fn resource_with<R: IntoResources>(
        mut self,
        hook: impl Fn(&Value) -> R + Send + Sync + 'static,
    ) -> Self {
        self.closures.resources.push(Box::new(move |arguments, found| found.add(hook(arguments))));
        self.with_hook(Hook::Resource)
    }

    /// Works out what a write rests on and leaves alone.
    pub fn reads_with<R: IntoResources>(
        mut self,
        hook: impl Fn(&Value) -> R + Send + Sync + 'static,
    ) -> Self {
        self.closures.resources.push(Box::new(move |arguments, found| found.add_read(hook(arguments))));
        self.with_hook(Hook::Reads)
    }

    /// Decides ownership or classification.
    pub fn permitted<F>(mut self, hook: impl Fn(Value, Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, BoxError>> + Send + 'static,
    {
        self.closures.permitted = Some(boxed(hook));
        self.with_hook(Hook::Permitted)
    }

    /// Judges the arguments against the scope, the time and the values seen.
    pub fn check(
        mut self,
        hook: impl Fn(&Value, &Call) -> Result<(), Objection> + Send + Sync + 'static,
    ) -> Self {
        self.closures.check = Some(Box::new(hook));
        self.with_hook(Hook::Check)
    }

    /// Says which calls wait for a person.
    pub fn confirm(mut self, hook: impl Fn(&Value, &Call) -> bool + Send + Sync + 'static) -> Self {
        self.closures.confirm = Some(Box::new(hook));
        self.with_hook(Hook::Confirm)
    }

    /// Says what a result shows. The hook is given the arguments, then the result.
    pub fn sees(mut self, hook: impl Fn(&Value, &Value, &mut Seen) + Send + Sync + 'static) -> Self {
        self.closures.sees = Some(Box::new(hook));
        self.with_hook(Hook::Sees)
    }

    /// Describes the effect without causing it.
    pub fn preview<F>(mut self, hook: impl Fn(Value, Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        self.closures.preview = Some(boxed(hook));
        self.with_hook(Hook::Preview)
    }

    /// Finds out whether an unknown write happened, and with what result. The hook is given that
    /// write's arguments, without the redacted ones.
    pub fn reconcile<F>(mut self, hook: impl Fn(Value, Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Option<Value>, BoxError>> + Send + 'static,
    {
        let hook = boxed(hook);
        self.reconcile = Some(Arc::new(move |call, arguments| hook(arguments, call)));
        self.with_hook(Hook::Reconcile)
    }

    /// Says whether an error means that nothing happened.
    pub fn on_error(mut self, hook: impl Fn(&BoxError) -> Option<Outcome> + Send + Sync + 'static) -> Self {
        self.closures.on_error = Some(Box::new(hook));
        self.with_hook(Hook::OnError)
    }

    /// Supplies the body, which gets its state from [`Call::current`].
    pub fn handler<F>(mut self, body: impl Fn(Value) -> F + Send + Sync + 'static) -> Tool
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        let closures = Arc::new(std::mem::take(&mut self.closures));
        let body: Arc<Body> = Arc::new(move |arguments| Box::pin(body(arguments)));
        self.finish(
            None,
            false,
            Arc::new(move |route| Box::pin(invoke(route, closures.clone(), body.clone()))),
        )
    }
}

type Body = dyn Fn(Value) -> BoxFuture<'static, Result<Value, BoxError>> + Send + Sync;

async fn invoke(route: Route, closures: Arc<Closures>, body: Arc<Body>) -> Delivery {
    let arguments = match route.parse_untyped() {
        Ok(arguments) => arguments,
        Err(refusal) => return refusal,
    };
    let (hooks, given) = (&*closures, &arguments);
    let fields = || given.as_object().into_iter().flatten();
    let resources = |found: &mut Found<'_>| {
        let public = fields().filter(|(name, _)| !route.tool().declaration.redacts(name));
        let public = public.map(|(name, value)| (name.clone(), value.clone())).collect();
        hooks.resources.iter().for_each(|hook| hook(&public, found));
    };
    let ask = |hook: &Option<Async<_>>, call| {
        hook.as_ref().filter(|_| route.has_state()).map(|hook| hook(given.clone(), call))
    };
    let before = Before {
        record: &|recorder: &mut Recorder| fields().for_each(|(name, value)| recorder.field(name, value)),
        resources: &resources,
        permitted: &|call| ask(&hooks.permitted, call),
        check: &|call| hooks.check.as_ref().map_or(Ok(()), |hook| hook(given, call)),
        confirm: &|call| hooks.confirm.as_ref().is_some_and(|hook| hook(given, call)),
        preview: &|call| hooks.preview.as_ref().map(|hook| hook(given.clone(), call)),
    };
    let after = After::<Result<Value, BoxError>> {
        abilities: ToolResult::ABILITIES,
        sees: Some(&|output, seen, _| hooks.sees.iter().for_each(|hook| hook(given, output, seen))),
        on_error: Some(&|error| hooks.on_error.as_ref().and_then(|hook| hook(error))),
        source: |error| Some(&**error),
        decode: |json| serde_json::from_str(json).ok(),
    };
    let mut attempt = route.attempt();
    let admission = admit(&mut attempt, &before).await;
    let body = |_| Some(async { body(given.clone()).await });
    conclude(&mut attempt, admission, body, &after).await.delivery()
}
