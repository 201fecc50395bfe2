use anyhow::{Context, Result, anyhow};
use readfirst::plan::{Plan, PlanQuery, PlanStatus, REVIEW, Review};
use readfirst::{Gate, GateError, Id, Scope};

use crate::Outcome;
use crate::output::{Output, brief, joined, time, who};
use crate::store::{Location, named, person};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List plans, newest first
    List {
        #[command(flatten)]
        location: Location,
        /// Only plans that are proposed, approved, rejected, applying, applied, failed or expired
        #[arg(long, value_parser = named::<PlanStatus>)]
        status: Option<PlanStatus>,
        /// Only plans proposed for this actor
        #[arg(long, value_name = "NAME")]
        proposer: Option<String>,
        /// At most this many plans
        #[arg(short = 'n', long, default_value_t = 100)]
        limit: usize,
    },
    /// Show a plan's steps, and whether what they rest on has been written since
    Show(Named),
    /// Approve a plan. Your program applies it
    Approve {
        #[command(flatten)]
        plan: Named,
        /// Who approves, as your gate's scopes name them
        #[arg(long, value_name = "NAME", value_parser = person)]
        by: String,
        /// A capability that they hold, for tools that name an `approver`. May be repeated
        #[arg(long, value_name = "CAPABILITY")]
        grant: Vec<String>,
    },
    /// Reject a plan that has not been applied
    Reject {
        #[command(flatten)]
        plan: Named,
        /// Who rejects
        #[arg(long, value_name = "NAME", value_parser = person)]
        by: String,
        /// Why, for the record
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The plan's id
    plan: Id,
    #[command(flatten)]
    location: Location,
}

impl Named {
    /// Whoever can open the store can read and edit all of it, so they act as a reviewer.
    async fn open(&self, actor: &str) -> Result<(Gate, Scope)> {
        let ((store, gate), mut query) = (self.location.open().await?, PlanQuery::new());
        (query.id, query.tenant) = (Some(self.plan), self.location.tenant.clone());
        let plan =
            store.plans(&query).await?.pop().with_context(|| format!("there is no plan {}", self.plan))?;
        Ok((gate.build()?, Scope::new(actor).tenant(&plan.tenant).grant(REVIEW)))
    }
}

pub(crate) async fn run(command: Command, out: &mut Output) -> Result<Outcome> {
    let plans = match command {
        Command::List { location, status, proposer, limit } => {
            let ((store, gate), mut query) = (location.open().await?, PlanQuery::new());
            gate.build()?.expire_plans().await?;
            (query.tenant, query.status, query.proposer) = (location.tenant, status, proposer);
            let mut plans = store.plans(&query.limit(limit.saturating_add(1))).await?;
            let more = plans.len() > limit;
            plans.truncate(limit);
            list(&plans, out);
            if more {
                out.remark("There are older plans; raise --limit to see them.");
            }
            return Ok(Outcome::Clean);
        }
        Command::Show(named) => {
            let (gate, scope) = named.open("(operator)").await?;
            show(&gate.review(&scope, named.plan).await?, out);
            return Ok(Outcome::Clean);
        }
        Command::Approve { plan: named, by, grant } => {
            let (gate, scope) = named.open(&by).await?;
            let approved = gate.approve(&grant.into_iter().fold(scope, Scope::grant), named.plan).await;
            [approved.map_err(|error| match error {
                GateError::MissingCapability { capability, .. } => {
                    anyhow!("its approver must hold {capability}; if {by} does, add --grant {capability}")
                }
                other => other.into(),
            })?]
        }
        Command::Reject { plan: named, by, reason } => {
            let (gate, scope) = named.open(&by).await?;
            [gate.reject(&scope, named.plan, &reason.unwrap_or_default()).await?]
        }
    };
    list(&plans, out);
    Ok(Outcome::Clean)
}

fn list(plans: &[Plan], out: &mut Output) {
    let cells = |plan: &Plan| {
        let (proposer, steps) = (brief(&who(&plan.proposer, &plan.tenant)), plan.steps.len().to_string());
        [
            time(plan.created),
            plan.id.to_string(),
            plan.status.to_string(),
            proposer,
            steps,
            brief(&plan.subject),
        ]
    };
    if plans.is_empty() {
        out.remark("No plan matches.");
    } else if out.json {
        plans.iter().for_each(|plan| out.value(plan));
    } else {
        out.table(["CREATED", "PLAN", "STATUS", "PROPOSER", "STEPS", "SUBJECT"], plans.iter().map(cells));
    }
}

/// Nothing is shortened here: a reviewer must see all that they approve.
fn show(review @ Review { plan, evidence, .. }: &Review, out: &mut Output) {
    if out.json {
        return out.value(review);
    }
    out.field("plan", plan.id);
    out.field("subject", &plan.subject);
    out.field("status", plan.status);
    out.field("proposed", format!("{} by {}", time(plan.created), who(&plan.proposer, &plan.tenant)));
    for step in &plan.moves {
        let by = step.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let note = step.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        out.field(step.to.as_str(), format!("{}{by}{note}", time(step.at)));
    }
    out.field("deadline", joined(plan.status.is_open().then(|| time(plan.deadline))));
    out.field("approver has", joined(&plan.approver_needs));
    for (number, (step, evidence)) in (1..).zip(plan.steps.iter().zip(evidence)) {
        let writes = step.kind.writes();
        let cautions = [
            (step.kind == readfirst::Kind::Destructive, "destructive"),
            (writes && !step.reversible, "cannot be undone"),
            (step.external, "leaves the organisation"),
        ];
        out.line("");
        out.field(&format!("step {number}"), format!("{}({})", step.tool, step.arguments));
        out.field("rationale", &step.rationale);
        out.field("resources", joined(step.targets.iter().map(|target| &target.resource)));
        out.field("caution", joined(cautions.iter().filter(|(applies, _)| *applies).map(|(_, words)| words)));
        out.field("side effects", joined(&step.side_effects));
        out.field("preview", joined(&step.preview));
        out.field("STALE", joined(&evidence.changed));
        out.field("not checked", joined(&evidence.unchecked));
        let outcome =
            step.outcome.as_ref().map(|ran| format!("{} (call {}): {}", ran.status, ran.call, ran.text));
        out.field("outcome", joined(outcome));
    }
}
