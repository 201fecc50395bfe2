//! Plans, on every store.

/// Makes a test of each `async fn(Office)` for each store.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        on_every_store!(@memory Memory [] $($test)*);
        on_every_store!(@sqlite Sqlite [] $($test)*);
        on_every_store!(@postgres Postgres [ignore = "needs PostgreSQL: run it under .ci/with-postgres"] $($test)*);
    };
    (@$module:ident $store:ident $mark:tt $($test:ident)*) => {
        mod $module {
            $(on_every_store!(#$mark $store $test);)*
        }
    };
    (#[$($mark:meta)?] $store:ident $test:ident) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[$mark])?
        async fn $test() {
            super::$test(crate::office::Office::on(crate::office::Backend::$store).await).await;
        }
    };
}

mod applying;
mod authority;
mod confirming;
mod office;
mod processes;
mod proposing;
mod redaction;
mod reviewing;
mod tools;
