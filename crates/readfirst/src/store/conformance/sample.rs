//! Sample data, and short ways to ask a store.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::audit::{End, Finding, Ground, Origin, Query, Record, Row, Settlement, Source, Status};
use crate::audit::{Target, Timestamp};
use crate::data::plan::{Plan, PlanStatus};
use crate::store::{Answer, Event, Seq, Standing, Store};
use crate::{Id, Kind, Needs, Resource};

pub(super) const PATIENCE: Duration = Duration::from_secs(60);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

#[track_caller]
pub(super) fn wait<T>(mut answer: Answer<T>) -> T {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let asked = Instant::now();
    loop {
        if let Poll::Ready(result) = Pin::new(&mut answer).poll(&mut Context::from_waker(&waker)) {
            return result.expect("the store failed");
        }
        thread::park_timeout(PATIENCE);
        assert!(asked.elapsed() < PATIENCE, "the store gave no answer");
    }
}

/// Names that a careless store would cut short, confuse or choke on.
pub(super) fn awkward_names() -> Vec<String> {
    // Random digits, because a database may compress a long key until it fits its index.
    let long: String = (0..256).map(|_| format!("{:016x}", crate::data::id::random())).collect();
    let short =
        ["a", "A", "a ", "a\0", "a\0b", "a\0c", "a\\0", "a\\u0000", "a\u{fffd}", "a%", "a_", "'\";--"];
    let more = ["é", "e\u{301}", "🦀", "1", "01", "1.0"];
    short.into_iter().chain(more).map(String::from).chain([format!("{long}x"), format!("{long}y")]).collect()
}

pub(super) fn at(micros: u64) -> Timestamp {
    Timestamp::from_micros(1_700_000_000_000_000 + micros)
}

/// A write that changes `resources` and rests on no read.
pub(super) fn write(resources: &[&str]) -> Arc<Record> {
    let (trace, actor, tenant) = (Id::mint(), "alice".into(), "".into());
    let origin = Origin { trace, actor, tenant, parent: None, ungrounded: false, plan: None };
    let target = |name: &&str| Target {
        resource: Resource::from(*name),
        changes: true,
        needs: Needs::Full,
        ground: None,
    };
    Arc::new(Record {
        kind: Kind::Write,
        arguments: "{}".into(),
        targets: resources.iter().map(target).collect(),
        ..Record::new(Id::mint(), Arc::new(origin), "edit".into(), 1, Timestamp::now())
    })
}

pub(super) trait Vary: Sized {
    fn with(self, change: impl FnOnce(&mut Record)) -> Self;

    fn by(self, change: impl FnOnce(&mut Origin)) -> Self {
        self.with(|record| change(Arc::make_mut(&mut record.origin)))
    }

    fn tenant(self, tenant: &str) -> Self {
        self.by(|origin| origin.tenant = tenant.into())
    }

    fn once(self, name: &str) -> Self {
        self.with(|record| record.once = Some(name.into()))
    }

    fn started(self, micros: u64) -> Self {
        self.with(|record| record.started = at(micros))
    }

    /// Rests every target on a read dated `at`.
    fn seen(self, at: Seq) -> Self {
        let ground = Ground { source: Source::Tool, calls: [Id::mint()].into(), at, version: None };
        self.with(|record| record.targets.iter_mut().for_each(|target| target.ground = Some(ground.clone())))
    }
}

impl Vary for Arc<Record> {
    fn with(mut self, change: impl FnOnce(&mut Record)) -> Self {
        change(Arc::make_mut(&mut self));
        self
    }
}

pub(super) fn end(status: Status) -> End {
    End::new(status, at(0), r#"{"ok":true}"#.into())
}

pub(super) fn ended(status: Status) -> Event {
    Event::Ended(end(status))
}

pub(super) fn settled(finding: Finding) -> Event {
    Event::Settled(Settlement { finding, by: "carol".into(), at: at(1) })
}

pub(super) fn plan(created: u64) -> Plan {
    Plan {
        id: Id::mint(),
        tenant: "".into(),
        status: PlanStatus::Proposed,
        subject: "tidy up".into(),
        steps: Vec::new(),
        proposer: "alice".into(),
        trace: Id::mint(),
        self_service: false,
        approver_needs: Vec::new(),
        moves: Vec::new(),
        created: at(created),
        deadline: at(created + 100),
        revision: 0,
        fingerprint: None,
    }
}

pub(super) fn moved(plan: &Plan, status: PlanStatus) -> Plan {
    Plan { status, revision: plan.revision + 1, ..plan.clone() }
}

/// Runs `racer` on sixteen threads that start together, giving each its number.
pub(super) fn race<T: Send>(racer: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, racer) = (&std::sync::Barrier::new(16), &racer);
    thread::scope(|scope| {
        let run = |n| {
            scope.spawn(move || {
                start.wait();
                racer(n)
            })
        };
        let racers: Vec<_> = (0..16).map(run).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}

impl dyn Store {
    #[track_caller]
    pub(super) fn start(&self, record: Arc<Record>) -> Arc<Record> {
        let standing = wait(self.begin(&record, &[]));
        assert!(matches!(standing, Standing::Clear { .. }), "expected a clear way, found {standing:?}");
        record
    }

    #[track_caller]
    pub(super) fn run(&self, record: Arc<Record>, status: Status) -> Arc<Record> {
        let record = self.start(record);
        self.change(&record, ended(status));
        record
    }

    #[track_caller]
    pub(super) fn change(&self, record: &Arc<Record>, event: Event) -> Seq {
        wait(self.amend(record, event)).expect("the event was ignored")
    }

    /// The row that stands in the way of `record`.
    #[track_caller]
    pub(super) fn holder(&self, record: &Arc<Record>) -> Option<Id> {
        match wait(self.probe(record, &[])) {
            Standing::Held(row) => Some(row.id),
            _ => None,
        }
    }

    #[track_caller]
    pub(super) fn row(&self, record: &Record) -> Option<Row> {
        let mut rows = wait(self.rows(&Query::new().all_tenants().id(record.id)));
        assert!(rows.len() <= 1, "one id has several rows");
        rows.pop()
    }

    #[track_caller]
    pub(super) fn last_write(&self, resource: &str) -> Seq {
        wait(self.written("", &[resource.into()]))[0]
    }

    pub(super) fn note(&self, record: Arc<Record>, status: Status) -> Row {
        let row = Row::ended(record, end(status));
        self.log(row.clone());
        row
    }
}
