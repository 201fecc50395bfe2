//! For each name: its last write, and who holds it.

use std::sync::{Mutex, MutexGuard};

use hashbrown::hash_table::{HashTable, OccupiedEntry};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::resource::Resource;
use crate::data::time::Seq;
use crate::sync::{Padded, lock};

const SHARDS: usize = u64::BITS as usize;

/// How many marks a shard keeps when it is trimmed.
const KEPT: usize = 4_500;

pub(super) struct Marks([Padded<Mutex<Shard>>; SHARDS]);

#[derive(Default)]
struct Shard {
    marks: HashTable<Mark>,
    /// The latest write that has been forgotten. It stands in for every name without a mark.
    floor: Seq,
    /// How many marks the last trim had to leave.
    left: usize,
}

struct Mark {
    tenant: SmolStr,
    name: Resource,
    written: Seq,
    holders: SmallVec<[Id; 1]>,
}

/// The shards of one record's claims, locked together.
pub(super) struct Locked<'a> {
    tenant: &'a SmolStr,
    /// One bit for each shard in `guards`.
    present: u64,
    guards: SmallVec<[MutexGuard<'a, Shard>; 2]>,
}

// A table uses the bits at either end of a hash.
fn shard_of(hash: u64) -> usize {
    (hash >> 32) as usize % SHARDS
}

impl Marks {
    pub(super) fn new() -> Self {
        Self(std::array::from_fn(|_| Padded::default()))
    }

    #[inline]
    pub(super) fn lock<'a>(&'a self, record: &'a Record) -> Locked<'a> {
        let tenant = &record.origin.tenant;
        let present =
            record.claims().fold(0_u64, |bits, name| bits | 1 << shard_of(name.hash_within(tenant)));
        let (mut guards, mut rest) = (SmallVec::new(), present);
        while rest != 0 {
            guards.push(lock(&self.0[rest.trailing_zeros() as usize]));
            rest &= rest - 1;
        }
        Locked { tenant, present, guards }
    }

    pub(super) fn written(&self, tenant: &SmolStr, name: &Resource) -> Seq {
        let hash = name.hash_within(tenant);
        lock(&self.0[shard_of(hash)]).written(hash, tenant, name)
    }
}

impl Locked<'_> {
    #[inline]
    fn place(&self, name: &Resource) -> (usize, u64) {
        let hash = name.hash_within(self.tenant);
        match self.present & ((1 << shard_of(hash)) - 1) {
            0 => (0, hash),
            before => (before.count_ones() as usize, hash),
        }
    }

    /// The last write to `name`.
    pub(super) fn written(&self, name: &Resource) -> Seq {
        let (guard, hash) = self.place(name);
        self.guards[guard].written(hash, self.tenant, name)
    }

    /// Has `call` hold `name`. Returns a call that held it before, unless that is one of `passes`.
    pub(super) fn hold(&mut self, name: &Resource, call: Id, passes: &[Id]) -> Option<Id> {
        let (guard, hash) = self.place(name);
        let mut entry = self.guards[guard].entry(hash, self.tenant, name);
        let holders = &mut entry.get_mut().holders;
        let holder = holders.iter().copied().find(|holder| !passes.contains(holder));
        holders.push(call);
        holder
    }

    /// Drops the hold of `freed`, and notes a write.
    pub(super) fn update(&mut self, name: &Resource, freed: Option<Id>, wrote: Option<Seq>) {
        let (guard, hash) = self.place(name);
        let shard = &mut *self.guards[guard];
        let floor = shard.floor;
        let mut entry = shard.entry(hash, self.tenant, name);
        let mark = entry.get_mut();
        if let Some(index) = mark.holders.iter().rposition(|holder| Some(*holder) == freed) {
            mark.holders.remove(index);
        }
        mark.written = wrote.unwrap_or(mark.written);
        if mark.holders.is_empty() && mark.written == floor {
            entry.remove();
        }
    }
}

impl Mark {
    #[inline(never)]
    fn is(&self, tenant: &SmolStr, name: &Resource) -> bool {
        self.name == *name && self.tenant == *tenant
    }
}

impl Shard {
    fn written(&self, hash: u64, tenant: &SmolStr, name: &Resource) -> Seq {
        self.marks.find(hash, |mark| mark.is(tenant, name)).map_or(self.floor, |mark| mark.written)
    }

    #[inline(never)]
    fn entry(&mut self, hash: u64, tenant: &SmolStr, name: &Resource) -> OccupiedEntry<'_, Mark> {
        if self.marks.len() > 2 * self.left.max(KEPT) {
            self.trim();
        }
        self.marks.find_entry(hash, |mark| mark.is(tenant, name)).unwrap_or_else(|absent| {
            std::hint::cold_path();
            let (tenant, name) = (tenant.clone(), name.clone());
            let mark = Mark { tenant, name, written: self.floor, holders: SmallVec::new() };
            absent.into_table().insert_unique(hash, mark, |mark| mark.name.hash_within(&mark.tenant))
        })
    }

    #[cold]
    fn trim(&mut self) {
        let free = self.marks.iter().filter(|mark| mark.holders.is_empty());
        let mut dates: Vec<_> = free.map(|mark| mark.written).collect();
        if let Some(cut) = dates.len().checked_sub(KEPT + 1) {
            self.floor = self.floor.max(*dates.select_nth_unstable(cut).1);
            self.marks.retain(|mark| mark.written > self.floor || !mark.holders.is_empty());
        }
        self.left = self.marks.len();
    }
}
