//! For each name: its last write, and who holds it.

use std::sync::{Mutex, MutexGuard};

use hashbrown::HashTable;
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
    tenant: &'a str,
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

    pub(super) fn lock<'a>(&'a self, record: &'a Record) -> Locked<'a> {
        let tenant = record.origin.tenant.as_str();
        let present =
            record.claims().fold(0_u64, |bits, name| bits | 1 << shard_of(name.hash_within(tenant)));
        let (mut guards, mut rest) = (SmallVec::new(), present);
        while rest != 0 {
            guards.push(lock(&self.0[rest.trailing_zeros() as usize]));
            rest &= rest - 1;
        }
        Locked { tenant, present, guards }
    }

    pub(super) fn written(&self, tenant: &str, name: &Resource) -> Seq {
        let hash = name.hash_within(tenant);
        let shard = lock(&self.0[shard_of(hash)]);
        shard.marks.find(hash, |mark| mark.is(tenant, name)).map_or(shard.floor, |mark| mark.written)
    }
}

impl Mark {
    fn is(&self, tenant: &str, name: &Resource) -> bool {
        self.name == *name && self.tenant == tenant
    }
}

impl Locked<'_> {
    fn place(&self, name: &Resource) -> (usize, u64) {
        let hash = name.hash_within(self.tenant);
        ((self.present & ((1 << shard_of(hash)) - 1)).count_ones() as usize, hash)
    }

    /// The last write to `name`, and who holds it.
    pub(super) fn get(&self, name: &Resource) -> (Seq, &[Id]) {
        let (guard, hash) = self.place(name);
        let shard = &self.guards[guard];
        let mark = shard.marks.find(hash, |mark| mark.is(self.tenant, name));
        mark.map_or((shard.floor, &[]), |mark| (mark.written, &mark.holders))
    }

    pub(super) fn hold(&mut self, name: &Resource, call: Id) {
        let (guard, hash) = self.place(name);
        self.guards[guard].entry(hash, self.tenant, name).into_mut().holders.push(call);
    }

    /// Drops the hold of `freed`, and notes a write.
    pub(super) fn update(&mut self, name: &Resource, freed: Option<Id>, wrote: Option<Seq>) {
        let (guard, hash) = self.place(name);
        let shard = &mut *self.guards[guard];
        let floor = shard.floor;
        let mut entry = shard.entry(hash, self.tenant, name);
        let mark = entry.get_mut();
        if let Some(index) = mark.holders.iter().position(|holder| Some(*holder) == freed) {
            mark.holders.remove(index);
        }
        mark.written = wrote.unwrap_or(mark.written);
        if mark.holders.is_empty() && mark.written == floor {
            entry.remove();
        }
    }
}

impl Shard {
    fn entry(
        &mut self,
        hash: u64,
        tenant: &str,
        name: &Resource,
    ) -> hashbrown::hash_table::OccupiedEntry<'_, Mark> {
        if self.marks.len() > 2 * self.left.max(KEPT) {
            self.trim();
        }
        let entry =
            self.marks.entry(hash, |mark| mark.is(tenant, name), |mark| mark.name.hash_within(&mark.tenant));
        entry.or_insert_with(|| Mark {
            tenant: tenant.into(),
            name: name.clone(),
            written: self.floor,
            holders: SmallVec::new(),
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
