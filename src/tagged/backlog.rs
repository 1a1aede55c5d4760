//! Messages that arrived before their receive. Finding one is a single look-up, whatever the pattern.
//!
//! A message stands in its sender's line for its tag, and in its sender's line for any tag. The
//! first of each such line also stands in the line of the same pattern with any source. Its
//! successor joins that line at the back, so senders take turns.

use super::lines::{Front, Id, Lines};
use super::message::{Envelope, Message, Pattern};

#[derive(Default)]
pub struct Backlog {
    messages: Vec<Option<Message<'static>>>,
    vacant: Vec<Id>,
    lines: Lines,
    /// The message that the latest probe saw, while it is here.
    probed: Option<Id>,
}

/// The patterns that name the message's source and match it.
fn senders_lines(envelope: Envelope) -> impl Iterator<Item = Pattern> {
    let line = |tag| Pattern { source: Some(envelope.source), tag };
    [line(Some(envelope.tag)), line(None)].into_iter().filter(move |line| line.matches(envelope))
}

fn from_anyone(line: Pattern) -> Pattern {
    Pattern { source: None, ..line }
}

impl Backlog {
    /// Each sender's messages must come in the order in which they were sent.
    pub fn push(&mut self, message: Message<'static>) {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.messages.push(None);
            (self.messages.len() - 1) as Id
        });
        for line in senders_lines(message.envelope) {
            if self.lines.join(line, id) {
                self.lines.join(from_anyone(line), id);
            }
        }
        self.messages[id as usize] = Some(message);
    }

    pub fn probe(&mut self, pattern: Pattern) -> Option<Envelope> {
        let id = self.lines.first(pattern)?;
        self.probed = Some(id);
        Some(self.envelope(id))
    }

    #[inline]
    pub fn take(&mut self, pattern: Pattern) -> Option<Message<'static>> {
        let first = self.lines.first(pattern)?;
        // A wildcard receive gets what the probe saw even if it is spelt differently from the probe.
        let may_be_next = |&id: &Id| {
            let envelope = self.envelope(id);
            pattern.matches(envelope)
                && self.lines.first(Pattern { source: Some(envelope.source), ..pattern }) == Some(id)
        };
        self.remove(self.probed.filter(may_be_next).unwrap_or(first))
    }

    fn envelope(&self, id: Id) -> Envelope {
        self.messages[id as usize].as_ref().expect("lines hold only waiting messages").envelope
    }

    fn remove(&mut self, id: Id) -> Option<Message<'static>> {
        for line in senders_lines(self.envelope(id)) {
            let front = self.lines.leave(line, id);
            if front != Front::Unchanged {
                self.lines.leave(from_anyone(line), id);
            }
            if let Front::PassedTo(successor) = front {
                self.lines.join(from_anyone(line), successor);
            }
        }
        self.probed.take_if(|probed| *probed == id);
        self.vacant.push(id);
        self.messages[id as usize].take()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ANYTHING: Pattern = Pattern { source: None, tag: None };

    /// A message whose length serves as its serial number.
    fn numbered(source: u32, tag: i32, len: usize) -> Message<'static> {
        Message { envelope: Envelope { source, tag, len }, body: None }
    }

    #[test]
    fn senders_take_turns_however_far_one_is_ahead() {
        for tag in [None, Some(7)] {
            let mut backlog = Backlog::default();
            for (source, count) in [(0, 1000), (1, 2), (2, 3)] {
                (0..count).for_each(|serial| backlog.push(numbered(source, 7, serial)));
            }
            let mut next_source = || backlog.take(Pattern { source: None, tag }).unwrap().envelope.source;
            assert_eq!([(); 10].map(|()| next_source()), [0, 1, 2, 0, 1, 2, 0, 2, 0, 0]);
        }
    }

    #[test]
    fn a_looser_receive_gets_the_probed_message() {
        let mut backlog = Backlog::default();
        backlog.push(numbered(0, 1, 0));
        backlog.push(numbered(1, 2, 1));
        let seen = backlog.probe(Pattern { source: None, tag: Some(2) });
        assert_eq!(backlog.take(ANYTHING).map(|message| message.envelope), seen);
    }

    proptest! {
        #[test]
        fn matching_agrees_with_a_scan(
            steps in prop::collection::vec((0..5, 0u32..3, -1..3, any::<bool>(), any::<bool>()), 0..300),
        ) {
            let (mut backlog, mut waiting) = (Backlog::default(), Vec::<Envelope>::new());
            for (serial, (action, source, tag, names_source, names_tag)) in steps.into_iter().enumerate() {
                if action < 3 {
                    waiting.push(Envelope { source, tag, len: serial });
                    backlog.push(numbered(source, tag, serial));
                    continue;
                }
                let pattern = Pattern { source: names_source.then_some(source), tag: names_tag.then_some(tag) };
                let found = match action {
                    3 => backlog.probe(pattern),
                    _ => backlog.take(pattern).map(|message| message.envelope),
                };
                let narrowed = Pattern { source: pattern.source.or(found.map(|found| found.source)), ..pattern };
                let oldest = waiting.iter().position(|&envelope| narrowed.matches(envelope));
                prop_assert_eq!(found, oldest.map(|place| waiting[place]));
                if let (4, Some(place)) = (action, oldest) {
                    waiting.remove(place);
                }
            }
        }
    }
}
