//! A process with a gate of its own, which takes commands on its standard input.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use readfirst::audit::{Query, Status};
use readfirst::{Resource, Scope, ToolCall, Trace};
use serde_json::json;

use crate::bank::CHARGING;
use crate::setup::{Setup, VARIABLE};

pub const PATIENCE: Duration = Duration::from_secs(120);

/// The worker's side. Commands run side by side, and each answers with a line that starts with `> `.
pub async fn serve(setup: Setup) {
    let trace = setup.gate().await.trace(Scope::new("alice").grant("charge"));
    println!("\n> ready");
    let next_line = || std::io::stdin().lines().next();
    while let Some(Ok(line)) = tokio::task::spawn_blocking(next_line).await.unwrap() {
        let trace = trace.clone();
        tokio::spawn(async move {
            let (verb, order) = line.split_once(' ').unwrap();
            let order = order.parse().unwrap();
            let said = match verb {
                "pay" => pay(&trace.child(trace.scope().clone()), order).await,
                tool => ask(&trace, call(tool, order)).await,
            };
            println!("> {said}");
        });
    }
}

fn call(tool: &str, order: u32) -> ToolCall {
    ToolCall::from_value(tool, &json!({"order": order}))
}

/// The result, or the code of the refusal.
async fn ask(trace: &Trace, call: ToolCall) -> String {
    let reply = trace.dispatch([call]).await.remove(0);
    reply.refusal().map_or(reply.text(), |refusal| refusal.code()).into()
}

/// Tries until the order is charged, knowing nothing of earlier tries. Even orders carry a host's
/// key. Odd ones have only their hold, so the caller itself looks for a success that is on record.
async fn pay(trace: &Trace, order: u32) -> String {
    loop {
        ask(trace, call("get_order", order)).await;
        let mut charge = call("charge", order);
        let successes =
            Query::new().resource(Resource::new("order", order)).writes().status(Status::Succeeded);
        if order.is_multiple_of(2) {
            charge = charge.with_key(order.to_string());
        } else if !trace.gate().audit(successes).await.unwrap().is_empty() {
            return order.to_string();
        }
        match &*ask(trace, charge).await {
            "charged" => return order.to_string(),
            "stale_read" | "outcome_unknown" => {}
            other => return format!("order {order} got {other}"),
        }
    }
}

/// The test's side. Dropping it kills the process.
pub struct Worker {
    process: Child,
    lines: Receiver<String>,
}

impl Worker {
    pub fn spawn(setup: &Setup) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([&setup.test, "--exact", "--include-ignored", "--nocapture"])
            .env(VARIABLE, serde_json::to_string(setup).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (output, (sender, lines)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let said = output.lines().map_while(Result::ok);
            said.filter_map(|line| line.strip_prefix("> ").map(String::from))
                .try_for_each(|line| sender.send(line))
        });
        Self { process, lines }
    }

    pub fn ready(setup: &Setup) -> Self {
        let worker = Self::spawn(setup);
        assert_eq!(worker.hear(), "ready");
        worker
    }

    pub fn tell(&self, verb: &str, order: u32) {
        self.process.stdin.as_ref().unwrap().write_all(format!("{verb} {order}\n").as_bytes()).unwrap();
    }

    pub fn hear_before(&self, deadline: Instant) -> Option<String> {
        let heard = self.lines.recv_timeout(deadline.checked_duration_since(Instant::now())?);
        assert_ne!(heard, Err(RecvTimeoutError::Disconnected), "the worker died by itself");
        heard.ok()
    }

    pub fn hear(&self) -> String {
        self.hear_before(Instant::now() + PATIENCE).expect("the worker fell silent")
    }

    pub fn answer(&self) -> String {
        std::iter::repeat_with(|| self.hear()).find(|said| said != CHARGING).unwrap()
    }

    pub fn ask(&self, verb: &str, order: u32) -> String {
        self.tell(verb, order);
        self.answer()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
