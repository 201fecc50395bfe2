//! The review page's HTML. maud escapes every value, so what a model wrote stays text.

use maud::{DOCTYPE, Markup, html};
use readfirst::Scope;
use readfirst::plan::{Evidence, Plan, PlanStatus, Review, Step};
use serde_json::Value;

pub fn sign_in(problem: Option<&str>) -> Markup {
    layout(
        problem,
        html! {
            form method="post" action="/review" {
                input type="password" name="token" aria-label="Your token" placeholder="Your token" required autofocus;
                button.primary { "Sign in" }
            }
        },
    )
}

pub fn review(user: &Scope, pending: &[Review], ended: &[Plan], problem: Option<&str>) -> Markup {
    layout(
        problem,
        html! {
            p.quiet { "Signed in as " (user.actor()) "." @if pending.is_empty() { " Nothing is waiting." } }
            @for review in pending { (card(user, review)) }
            @if !ended.is_empty() {
                h2 { "Recently ended" }
                ul {
                    @for plan in ended {
                        li {
                            span.tag { (plan.status) } " " (visible(&plan.subject))
                            @if let Some(note) = plan.moves.last().and_then(|last| last.note.as_ref()) {
                                span.quiet { " — " (visible(note)) }
                            }
                        }
                    }
                }
            }
        },
    )
}

fn layout(problem: Option<&str>, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { "Plans to review" }
                link rel="stylesheet" href="/review.css";
            }
            body {
                h1 { "Plans to review" }
                @if let Some(problem) = problem { p.alert role="alert" { (visible(problem)) } }
                (body)
            }
        }
    }
}

fn card(user: &Scope, Review { plan, evidence, .. }: &Review) -> Markup {
    let own = plan.proposer == user.actor();
    html! {
        article {
            h2 { (visible(&plan.subject)) }
            p.quiet {
                "Proposed for " (plan.proposer)
                @if let Some(approver) = plan.approver() { ", approved by " (approver) }
                " · " (plan.id)
            }
            ol { @for (one, evidence) in plan.steps.iter().zip(evidence) { (step(one, evidence)) } }
            form method="post" action={ "/review/" (plan.id) } {
                @if own {
                    span.quiet { "Someone else must approve and apply it." }
                } @else if plan.status == PlanStatus::Approved {
                    button.primary name="action" value="apply" { "Apply" }
                } @else {
                    button.primary name="action" value="approve" { "Approve" }
                }
            }
            // A form of its own, or pressing Enter after a reason would approve.
            form method="post" action={ "/review/" (plan.id) } {
                input name="reason" aria-label="Reason for rejecting" placeholder="Reason (optional)";
                button name="action" value="reject" { "Reject" }
            }
        }
    }
}

fn step(step: &Step, evidence: &Evidence) -> Markup {
    html! {
        li {
            code { (step.tool) } " "
            @if !step.kind.writes() { span.tag { "only reads" } }
            @else if step.reversible { span.tag { "reversible" } }
            @else { span.tag.warning { "cannot be undone" } }
            @if step.external { " " span.tag.warning { "leaves the organisation" } }
            @for effect in &step.side_effects { " " span.tag.warning { (effect) } }
            @for resource in &evidence.changed {
                p.alert { (visible(resource.as_str())) " has changed since the planner saw it, so this plan will not apply." }
            }
            @for resource in &evidence.unchecked { p.alert { (visible(resource.as_str())) " could not be checked for changes." } }
            p { span.quiet { "The model says: " } (visible(&step.rationale)) }
            dl { @for (name, value) in step.arguments.as_object().into_iter().flatten() { dt { (name) } dd { (shown(value)) } } }
            @if let Some(preview) = &step.preview { pre { (shown(preview)) } }
        }
    }
}

fn shown(value: &Value) -> String {
    visible(&value.as_str().map_or_else(|| value.to_string(), Into::into))
}

/// Spells out the characters that would hide or reorder the text around them.
fn visible(text: &str) -> String {
    let hidden = |c: char| !"\n\t\"'\\".contains(c) && c.escape_debug().len() > 1;
    text.chars().map(|c| if hidden(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}
