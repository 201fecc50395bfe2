//! A trace, saved to be taken up later or elsewhere.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Gate;
use super::trace::{Seed, Trace};
use crate::data::id::Id;
use crate::data::scope::Scope;
use crate::data::seen::Extent;
use crate::ledger::Saved;
use crate::sync::lock;

const VERSION: u64 = 1;

/// Far beyond any real trace, and small enough that a damaged count cannot leave its id series.
const MAX_COUNTER: u64 = 1 << 35;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    readfirst_snapshot: u64,
    store: Id,
    trace: Id,
    actor: SmolStr,
    tenant: SmolStr,
    counter: u64,
    ledger: Saved,
}

/// Why a snapshot cannot be resumed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ResumeError {
    /// The text is not a snapshot, or is damaged.
    #[error("this is not a readfirst snapshot: {0}")]
    Malformed(String),
    /// A later release wrote it.
    #[error("this snapshot has format version {0}, and this release reads up to version {VERSION}")]
    TooNew(u64),
    /// It was taken for another actor or tenant.
    #[error("this snapshot belongs to another actor or tenant")]
    OtherOwner,
}

impl Trace {
    /// The ledger as versioned JSON, to store beside the conversation for [`Gate::resume`].
    ///
    /// Take it between turns. It holds no scope and no redacted value, but it does hold results if
    /// some tool has a `check` or a `#[cited]`. Whoever can edit it can forge reads.
    #[must_use]
    pub fn snapshot(&self) -> String {
        let origin = &self.inner.origin;
        let snapshot = Snapshot {
            readfirst_snapshot: VERSION,
            store: self.gate().0.identity.id,
            trace: origin.trace,
            actor: origin.actor.clone(),
            tenant: origin.tenant.clone(),
            ledger: lock(&self.inner.ledger).save(|json| self.inner.secrets.scrub_json(json)),
            counter: self.stamp(),
        };
        // Plain data with string keys always serialises.
        serde_json::to_string(&snapshot).unwrap_or_default()
    }
}

impl Gate {
    /// Takes up a [`snapshot`](Trace::snapshot), with the scope as it is today.
    ///
    /// On another store than the one it was taken on (a new [`Memory`](crate::Memory) is one), a
    /// read counts only if a [`ResourceType`](crate::ResourceType) finds its version unchanged.
    ///
    /// # Errors
    /// If it is damaged, too new, or was taken for another actor or tenant.
    pub fn resume(&self, snapshot: &str, scope: Scope) -> Result<Trace, ResumeError> {
        let mut snapshot = parse(snapshot.trim_start_matches('\u{feff}'))?;
        if snapshot.actor != scope.actor() || snapshot.tenant != scope.tenant_name() {
            return Err(ResumeError::OtherOwner);
        }
        if snapshot.store != self.0.identity.id {
            snapshot.ledger.views.iter_mut().for_each(|(_, view)| view.at = None);
        }
        let seed = Seed {
            id: Some(snapshot.trace),
            counter: snapshot.counter,
            saved: Some(snapshot.ledger),
            ..Seed::default()
        };
        Ok(Trace::new(self, scope, seed))
    }
}

fn parse(text: &str) -> Result<Snapshot, ResumeError> {
    #[derive(Deserialize)]
    struct Header {
        readfirst_snapshot: u64,
    }

    let snapshot = serde_json::from_str::<Snapshot>(text);
    let header = || serde_json::from_str::<Header>(text).map_or(VERSION, |header| header.readfirst_snapshot);
    let version = snapshot.as_ref().map_or_else(|_| header(), |snapshot| snapshot.readfirst_snapshot);
    if version > VERSION {
        return Err(ResumeError::TooNew(version));
    }
    let snapshot = snapshot.map_err(|error| ResumeError::Malformed(error.to_string()))?;
    let mut extents = snapshot.ledger.views.iter().flat_map(|(_, view)| &view.parts).map(|part| part.extent);
    let impossible =
        |extent| matches!(extent, Extent::Page { start, end, total, .. } if start >= end || end > total);
    if snapshot.counter > MAX_COUNTER || extents.any(impossible) {
        return Err(ResumeError::Malformed("a number in it is out of range".into()));
    }
    Ok(snapshot)
}
