//! The ledger's rules written again, as plainly as can be, for `property` to compare the gate with.
//!
//! It keeps whole texts and counts writes, where the gate has tokens, stamps and sequence numbers.
//! Every document has two lines.

pub const DOCUMENTS: usize = 3;

#[derive(Debug, Clone, Copy)]
pub enum Act {
    Read(usize),
    /// A document and one of its lines.
    Page(usize, usize),
    Replace(usize),
    Patch(usize),
    Touch(usize),
    Discard(usize),
    /// From the first document to the second, which is another.
    Copy(usize, usize),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    pub text: Option<String>,
    /// How many writes have reached it through the gate.
    pub writes: u32,
}

#[derive(Debug, Clone)]
struct Memory {
    of: Document,
    lines: [bool; 2],
}

/// One model context.
#[derive(Debug, Clone, Default)]
pub struct Mind {
    /// What it knew when it wrote this turn.
    known: [Option<Memory>; DOCUMENTS],
    /// What this turn's results will have shown it.
    arriving: [Option<Memory>; DOCUMENTS],
}

#[derive(Debug, Clone)]
pub struct World {
    pub documents: [Document; DOCUMENTS],
    pub versioned: bool,
}

const WHOLE: [bool; 2] = [true; 2];

/// The more fundamental refusal is the one given.
const PRECEDENCE: [&str; 4] = ["not_read", "read_in_same_turn", "stale_read", "partial_read"];

impl World {
    /// The refusal that `act` deserves, if any.
    pub fn refusal(&self, mind: &Mind, act: Act) -> Option<&'static str> {
        let lacks = |id: usize, whole: bool, may_create: bool| {
            let now = &self.documents[id];
            let lack = match &mind.known[id] {
                None if may_create && self.versioned && now.text.is_none() => return None,
                None => "not_read",
                Some(memory) if memory.of != *now => "stale_read",
                Some(memory) if whole && now.text.is_some() && memory.lines != WHOLE => "partial_read",
                Some(_) => return None,
            };
            Some(if mind.arriving[id].is_some() { "read_in_same_turn" } else { lack })
        };
        let lacking = match act {
            Act::Read(_) | Act::Page(..) | Act::Touch(_) => [None, None],
            Act::Replace(id) => [lacks(id, true, true), None],
            Act::Patch(id) | Act::Discard(id) => [lacks(id, false, false), None],
            Act::Copy(from, to) => [lacks(from, true, false), lacks(to, true, true)],
        };
        PRECEDENCE.into_iter().find(|code| lacking.contains(&Some(code)))
    }

    /// Runs the body of `act`, whose argument is `text`. False if that fails.
    pub fn run(&mut self, mind: &mut Mind, act: Act, text: &str) -> bool {
        let old = |id: usize| self.documents[id].text.clone();
        let (id, new) = match act {
            Act::Read(id) => {
                self.show(mind, id, WHOLE);
                return true;
            }
            Act::Page(id, line) => {
                if old(id).is_some() || self.versioned {
                    self.show(mind, id, [line == 0, line == 1]);
                }
                return old(id).is_some();
            }
            Act::Patch(id) | Act::Touch(id) | Act::Discard(id) | Act::Copy(id, _) if old(id).is_none() => {
                return false;
            }
            Act::Replace(id) => (id, Some(format!("{text}\n{text}"))),
            Act::Patch(id) => (id, old(id).map(|old| old + text)),
            Act::Touch(id) => (id, old(id).map(|old| old + ".")),
            Act::Discard(id) => (id, None),
            Act::Copy(from, to) => (to, old(from)),
        };
        let before = self.documents[id].clone();
        let after = Document { text: new, writes: before.writes + 1 };
        if before.text.is_none() {
            (mind.known[id], mind.arriving[id]) = (Some(Memory { of: after.clone(), lines: WHOLE }), None);
        } else if mind.known[id].as_ref().is_some_and(|memory| memory.of == before) {
            for memory in mind.known[id].iter_mut().chain(&mut mind.arriving[id]) {
                *memory = Memory { of: after.clone(), lines: [memory.lines == WHOLE; 2] };
            }
        }
        self.documents[id] = after;
        true
    }

    fn show(&self, mind: &mut Mind, id: usize, mut lines: [bool; 2]) {
        let of = self.documents[id].clone();
        if let Some(last) =
            mind.arriving[id].as_ref().or(mind.known[id].as_ref()).filter(|last| last.of == of)
        {
            lines = [lines[0] || last.lines[0], lines[1] || last.lines[1]];
        }
        mind.arriving[id] = Some(Memory { of, lines });
    }
}

impl Mind {
    pub fn end_turn(&mut self) {
        for (known, arriving) in self.known.iter_mut().zip(&mut self.arriving) {
            *known = arriving.take().or(known.take());
        }
    }

    pub fn forget(&mut self, id: usize) {
        self.known[id] = None;
    }
}
