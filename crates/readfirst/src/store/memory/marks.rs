//! For each name: its last write, and who holds it.

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard};

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::data::Map;
use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::resource::Resource;
use crate::data::time::Seq;
use crate::sync::{Padded, lock};

const SHARDS: usize = u64::BITS as usize;

/// How many marks a shard keeps when it is trimmed.
const KEPT: usize = 4_500;

pub(super) struct Marks {
    hasher: foldhash::quality::RandomState,
    shards: [Padded<Mutex<Shard>>; SHARDS],
}

#[derive(Default)]
struct Shard {
    marks: Map<(SmolStr, Resource), Mark>,
    /// The latest write that has been forgotten. It stands in for every name without a mark.
    floor: Seq,
    /// How many marks the last trim had to leave.
    left: usize,
}

struct Mark {
    written: Seq,
    holders: SmallVec<[Id; 1]>,
}

/// The shards of one record's claims, locked together.
pub(super) struct Locked<'a> {
    marks: &'a Marks,
    tenant: &'a SmolStr,
    /// One bit for each shard in `guards`.
    present: u64,
    guards: SmallVec<[MutexGuard<'a, Shard>; 2]>,
}

impl Marks {
    pub(super) fn new() -> Self {
        Self { hasher: Default::default(), shards: std::array::from_fn(|_| Padded::default()) }
    }

    fn index(&self, name: &Resource) -> usize {
        self.hasher.hash_one(name) as usize % SHARDS
    }

    pub(super) fn lock<'a>(&'a self, record: &'a Record) -> Locked<'a> {
        let present = record.claims().fold(0_u64, |bits, name| bits | 1 << self.index(name));
        let (mut guards, mut rest) = (SmallVec::new(), present);
        while rest != 0 {
            guards.push(lock(&self.shards[rest.trailing_zeros() as usize]));
            rest &= rest - 1;
        }
        Locked { marks: self, tenant: &record.origin.tenant, present, guards }
    }

    pub(super) fn written(&self, tenant: &str, name: &Resource) -> Seq {
        lock(&self.shards[self.index(name)]).written(&(tenant.into(), name.clone()))
    }
}

impl Locked<'_> {
    fn place(&self, name: &Resource) -> (usize, (SmolStr, Resource)) {
        let guard = match self.guards.len() {
            1 => 0,
            _ => (self.present & ((1 << self.marks.index(name)) - 1)).count_ones() as usize,
        };
        (guard, (self.tenant.clone(), name.clone()))
    }

    pub(super) fn holders(&self, name: &Resource) -> &[Id] {
        let (guard, key) = self.place(name);
        self.guards[guard].marks.get(&key).map_or(&[], |mark| &mark.holders)
    }

    pub(super) fn written(&self, name: &Resource) -> Seq {
        let (guard, key) = self.place(name);
        self.guards[guard].written(&key)
    }

    pub(super) fn hold(&mut self, name: &Resource, call: Id) {
        let (guard, key) = self.place(name);
        self.guards[guard].mark(key).holders.push(call);
    }

    /// Drops the hold of `freed`, and notes a write.
    pub(super) fn update(&mut self, name: &Resource, freed: Option<Id>, wrote: Option<Seq>) {
        let (guard, key) = self.place(name);
        let shard = &mut *self.guards[guard];
        let floor = shard.floor;
        let mark = shard.mark(key);
        mark.holders.retain(|holder| Some(*holder) != freed);
        mark.written = wrote.unwrap_or(mark.written);
        if mark.holders.is_empty() && mark.written == floor {
            shard.marks.remove(&(self.tenant.clone(), name.clone()));
        }
    }
}

impl Shard {
    fn written(&self, key: &(SmolStr, Resource)) -> Seq {
        self.marks.get(key).map_or(self.floor, |mark| mark.written)
    }

    fn mark(&mut self, key: (SmolStr, Resource)) -> &mut Mark {
        if self.marks.len() > 2 * self.left.max(KEPT) {
            self.trim();
        }
        self.marks.entry(key).or_insert_with(|| Mark { written: self.floor, holders: SmallVec::new() })
    }

    #[cold]
    fn trim(&mut self) {
        let free = self.marks.values().filter(|mark| mark.holders.is_empty());
        let mut dates: Vec<_> = free.map(|mark| mark.written).collect();
        if let Some(cut) = dates.len().checked_sub(KEPT + 1) {
            self.floor = self.floor.max(*dates.select_nth_unstable(cut).1);
            self.marks.retain(|_, mark| mark.written > self.floor || !mark.holders.is_empty());
        }
        self.left = self.marks.len();
    }
}
