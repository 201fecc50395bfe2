//! Step 9: a call that passes but is not to run now. It is shadowed, held for a person, or only rehearsed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use super::Refusal;
use super::attempt::Attempt;
use super::hooks::Before;
use super::route::{Delivery, Purpose, Stage};
use crate::arguments::shape::canonical;
use crate::data::capability::Capability;
use crate::data::declaration::{Hook, Kind, Mode};
use crate::data::error::GateError;
use crate::data::id::Id;
use crate::data::plan::{Plan, PlanStatus, Step};
use crate::data::resource::Resource;
use crate::gate::current::{Current, guarded, guarded_sync};
use crate::gate::runtime::rarely;
use crate::gate::trace::Trace;
use crate::ledger::Saved;
use crate::ledger::view::View;

pub(super) enum Pause {
    Rehearsal,
    Shadow { would_confirm: bool },
    Confirm,
}

/// A call that would pass, ready to be a step of a plan.
#[derive(Debug)]
pub(crate) struct Rehearsed {
    pub(crate) step: Step,
    /// The arguments as JSON, redacted values and all.
    pub(crate) arguments: String,
    /// The redacted values among them.
    pub(crate) secrets: Vec<Value>,
    /// The host's idempotency key, which a held call keeps.
    key: Option<SmolStr>,
    pub(crate) views: Vec<(Resource, View)>,
    /// The earlier calls that its check looked at.
    pub(crate) consulted: Vec<Id>,
    /// The capability that a second person must hold to approve it.
    pub(crate) approver: Option<Capability>,
}

const SEALED_VERSION: u32 = 1;

/// What a store keeps apart from a plan until the plan ends.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub(crate) version: u32,
    /// Each step's whole arguments.
    pub(crate) arguments: Vec<String>,
    pub(crate) evidence: Saved,
    /// Whether it came from program code, whose calls need no evidence.
    pub(crate) ungrounded: bool,
    /// The key that the host gave a held call, so that its retry finds the result.
    pub(crate) key: Option<SmolStr>,
}

impl Sealed {
    /// No error quotes the text, which holds redacted values.
    pub(crate) fn open(text: &str, plan: &Plan) -> Result<Self, GateError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let whole =
            |sealed: &Self| sealed.version == SEALED_VERSION && sealed.arguments.len() == plan.steps.len();
        serde_json::from_str(text).ok().filter(whole).ok_or_else(|| {
            let cause = match serde_json::from_str(text) {
                Ok(Header { version }) if version > SEALED_VERSION => format!(
                    "it is in format {version} and this readfirst reads up to {SEALED_VERSION}, so apply it with a newer one"
                ),
                _ => "what the store holds of it is damaged".into(),
            };
            GateError::Unavailable { tool: format!("plan {}", plan.id), cause }
        })
    }
}

impl Attempt<'_> {
    #[inline]
    pub(super) fn must_pause(&self, hooks: &Before<'_>) -> Result<Option<Pause>, Refusal> {
        let confirms = || {
            Ok::<_, Refusal>(
                !self.route.purpose.is_approved() && self.inherited().is_none() && self.confirms(hooks)?,
            )
        };
        Ok(match self.route.purpose {
            Purpose::Rehearse(_) => Some(Pause::Rehearsal),
            Purpose::Replay(_) => None,
            _ if self.route.tool().mode == Mode::Shadow => Some(Pause::Shadow { would_confirm: confirms()? }),
            _ => confirms()?.then_some(Pause::Confirm),
        })
    }

    fn confirms(&self, hooks: &Before<'_>) -> Result<bool, Refusal> {
        if self.tool.kind == Kind::Destructive && self.gate().0.settings.confirm_destructive {
            return Ok(true);
        }
        if !self.tool.has(Hook::Confirm) {
            return Ok(self.tool.approver.is_some());
        }
        rarely(|| guarded_sync(|| (hooks.confirm)(&self.for_hook())).map_err(|panic| self.unavailable(panic)))
    }

    pub(super) async fn pause(&mut self, pause: Pause, hooks: &Before<'_>) -> Result<Delivery, Refusal> {
        match pause {
            Pause::Rehearsal => Ok(self.rehearsed(hooks).await),
            Pause::Shadow { would_confirm } => {
                self.count_warning();
                let shadowed = GateError::Shadowed {
                    tool: self.name(),
                    preview: self.preview(hooks).await.map(Box::new),
                };
                Ok(self.refuse(shadowed.into(), would_confirm.then_some("approval_required")))
            }
            Pause::Confirm => {
                Err(GateError::ApprovalRequired { tool: self.name(), plan: self.hold(hooks).await? }.into())
            }
        }
    }

    async fn preview(&self, hooks: &Before<'_>) -> Option<Value> {
        let call = self.tool.has(Hook::Preview).then(|| self.for_hook())?;
        let asked = guarded(Current::Call(call.clone()), async { Some((hooks.preview)(call)?.await) });
        let preview = asked.await.unwrap_or_else(|panic| Some(Err(panic.into())))?;
        let preview = preview.unwrap_or_else(|error| format!("(the preview failed: {error})").into());
        Some(self.trace().inner.secrets.scrub_value(preview))
    }

    pub(super) async fn rehearsed(&mut self, hooks: &Before<'_>) -> Delivery {
        let previews = self.route.purpose.is(Stage::Propose);
        Delivery::Rehearsed(Box::new(self.freeze(hooks, previews).await))
    }

    async fn freeze(&self, hooks: &Before<'_>, previews: bool) -> Rehearsed {
        let (spec, trace, turn) = (&self.route.tool().spec, self.trace(), self.route.turn);
        let step = Step {
            tool: self.tool.name.clone(),
            kind: spec.kind,
            arguments: serde_json::from_str(&self.record.arguments).unwrap_or_default(),
            rationale: String::new(),
            preview: if previews { self.preview(hooks).await } else { None },
            reversible: spec.reversible,
            external: spec.external,
            side_effects: spec.side_effects.clone(),
            targets: self.record.targets.to_vec(),
            outcome: None,
        };
        let view = |resource: &Resource| {
            Some((resource.clone(), trace.ledger().knowledge(resource, turn).view?.clone()))
        };
        let grounded = self.record.targets.iter().filter(|target| target.ground.is_some());
        Rehearsed {
            step,
            // The model's own text parses to the same value again, even if a type does not round-trip.
            arguments: self
                .route
                .sent
                .as_ref()
                .map_or(self.whole_arguments(), |call| &call.arguments)
                .to_owned(),
            secrets: self.arguments.secrets(self.tool),
            key: self.route.sent.as_ref().and_then(|call| call.key.clone()),
            views: grounded.filter_map(|target| view(&target.resource)).collect(),
            consulted: self.list(|rare| &rare.consulted).to_vec(),
            approver: self.tool.approver.clone().filter(|_| self.confirms(hooks).unwrap_or(true)),
        }
    }

    /// Stores the call as a plan of one step, unless an identical call on the same state is waiting.
    async fn hold(&self, hooks: &Before<'_>) -> Result<Id, Refusal> {
        let (gate, origin) = (self.gate(), &self.record.origin);
        let rested_on: Vec<_> = self
            .record
            .targets
            .iter()
            .filter(|target| target.needs != crate::data::resource::Needs::Nothing)
            .collect();
        let resources: Vec<_> = rested_on.iter().map(|target| target.resource.clone()).collect();
        let versions: Vec<_> =
            rested_on.iter().map(|target| target.ground.as_ref().map(|ground| &ground.version)).collect();
        let written = gate.0.store.written(&origin.tenant, &resources).await?;
        let keyed = self.route.sent.as_ref().is_some_and(|call| call.key.is_some());
        let state =
            serde_json::json!((written, versions, &self.record.once.as_ref().filter(|_| keyed))).to_string();
        let fingerprint = gate.digest(&[
            "plan",
            &origin.actor,
            &self.tool.name,
            &canonical(&self.tool.schema, self.whole_arguments()),
            &state,
        ]);

        let rehearsed = self.freeze(hooks, true).await;
        let self_service = rehearsed.approver.is_none();
        let (plan, sealed) = self.trace().draw_up(format!("Confirm {}", self.tool.name), vec![rehearsed]);
        let plan = Plan { self_service, fingerprint: Some(fingerprint), ..plan };
        let stored = gate.0.store.add_plan(plan.clone(), sealed.clone()).await?;
        let stored = gate.up_to_date(stored).await?;
        if stored.status.is_open() || stored.id == plan.id {
            return Ok(stored.id);
        }
        Ok(gate.0.store.add_plan(plan, sealed).await?.id)
    }
}

impl Trace {
    /// A proposed plan of these steps, and what is to be sealed with it.
    pub(crate) fn draw_up(&self, subject: String, rehearsed: Vec<Rehearsed>) -> (Plan, String) {
        let (origin, now) = (&self.inner.origin, self.gate().now());
        let mut plan = Plan {
            id: Id::mint(),
            tenant: origin.tenant.clone(),
            status: PlanStatus::Proposed,
            subject,
            steps: Vec::new(),
            proposer: origin.actor.clone(),
            trace: origin.trace,
            self_service: false,
            approver_needs: Vec::new(),
            moves: Vec::new(),
            created: now,
            deadline: now + self.gate().0.settings.plan_lifetime,
            revision: 0,
            fingerprint: None,
        };
        let mut sealed = Sealed {
            version: SEALED_VERSION,
            arguments: Vec::new(),
            evidence: Saved::default(),
            ungrounded: origin.ungrounded,
            key: rehearsed.first().and_then(|step| step.key.clone()),
        };
        let (mut consulted, mut frozen) = (HashSet::new(), HashSet::new());
        for step in rehearsed {
            plan.steps.push(step.step);
            plan.approver_needs
                .extend(step.approver.filter(|capability| !plan.approver_needs.contains(capability)));
            sealed.arguments.push(step.arguments);
            sealed
                .evidence
                .views
                .extend(step.views.into_iter().filter(|(resource, _)| frozen.insert(resource.clone())));
            consulted.extend(step.consulted);
        }
        let history = &crate::sync::lock(&self.inner.ledger).history;
        sealed.evidence.history = history.saved(|call| consulted.contains(&call), |json| json);
        // Plain data with string keys always serialises.
        (plan, serde_json::to_string(&sealed).unwrap_or_default())
    }
}
