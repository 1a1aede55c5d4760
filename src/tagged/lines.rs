//! One first-in, first-out line for each pattern. Joining one and leaving it from any place take
//! constant time.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::message::Pattern;

/// A small number that stands for a waiting message.
pub type Id = u32;

/// Lines are circular, so the first member also leads to the last.
#[derive(Clone, Copy, Default)]
struct Link {
    previous: Id,
    next: Id,
}

#[derive(Default)]
pub struct Lines {
    /// An empty line has no entry.
    firsts: FxHashMap<u64, Id>,
    /// A message stands in at most one line of each shape.
    links: Vec<[Link; 4]>,
}

/// Which of a pattern's parts are wildcards.
fn shape(line: Pattern) -> usize {
    2 * usize::from(line.source.is_none()) + usize::from(line.tag.is_none())
}

/// No rank and no tag has the value that stands for a wildcard here.
fn key(line: Pattern) -> u64 {
    u64::from(line.source.unwrap_or(u32::MAX)) << 32 | u64::from(line.tag.unwrap_or(i32::MIN) as u32)
}

impl Lines {
    #[inline]
    pub fn first(&self, line: Pattern) -> Option<Id> {
        self.firsts.get(&key(line)).copied()
    }

    /// Puts `id` at the back, and says whether it is alone there.
    pub fn join(&mut self, line: Pattern, id: Id) -> bool {
        if self.links.len() <= id as usize {
            self.links.resize(id as usize + 1, Default::default());
        }
        let (shape, first) = (shape(line), *self.firsts.entry(key(line)).or_insert(id));
        let last = if first == id { id } else { self.links[first as usize][shape].previous };
        self.links[id as usize][shape] = Link { previous: last, next: first };
        self.links[last as usize][shape].next = id;
        self.links[first as usize][shape].previous = id;
        first == id
    }

    /// Takes `id` out of the line, and says what that did to the front.
    pub fn leave(&mut self, line: Pattern, id: Id) -> Front {
        let shape = shape(line);
        let Link { previous, next } = self.links[id as usize][shape];
        self.links[previous as usize][shape].next = next;
        self.links[next as usize][shape].previous = previous;
        match self.firsts.entry(key(line)) {
            Entry::Occupied(first) if next == id => {
                first.remove();
                Front::Emptied
            }
            Entry::Occupied(mut first) if *first.get() == id => {
                first.insert(next);
                Front::PassedTo(next)
            }
            _ => Front::Unchanged,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Front {
    Unchanged,
    Emptied,
    PassedTo(Id),
}
