//! Deciding that a peer is lost.
//!
//! A peer is watched from the moment that we send it anything until it answers a later probe and
//! shows that it has all our messages. Time is counted in the watchdog's ticks, so a job that is
//! suspended as a whole loses nobody.

use rustc_hash::FxHashMap;

/// A probe may overtake a message, so one short count proves nothing.
const MOST_SHORT_COUNTS: u8 = 2;

#[derive(Debug, PartialEq, Eq)]
pub enum Loss {
    Silent,
    /// The peer answers but lacks messages: a provider has replaced a broken connection in silence.
    Dropped,
    Failed(String),
}

#[derive(Default)]
struct Health {
    is_watched: bool,
    /// Whether we have sent something that no probe has followed.
    is_unproven: bool,
    is_probed: bool,
    short_counts: u8,
    silent_ticks: u32,
    /// Frames other than probes and their answers, modulo 2^32.
    sent: u32,
    sent_before_probe: u32,
    received: u32,
    failure: Option<String>,
}

/// After how many ticks a peer is lost.
#[derive(Clone, Copy)]
pub struct Timeouts {
    pub with_silence: u32,
    /// When a peer dies its connections break at once; this lets the launcher be first to say why.
    pub with_failure: u32,
}

#[derive(Default)]
pub struct Liveness {
    peers: FxHashMap<u32, Health>,
    watched: Vec<u32>,
}

impl Liveness {
    pub fn watch(&mut self, rank: u32) {
        let peer = self.peers.entry(rank).or_default();
        peer.is_unproven = true;
        if !peer.is_watched {
            (peer.is_watched, peer.silent_ticks) = (true, 0);
            self.watched.push(rank);
        }
    }

    pub fn count_sent(&mut self, rank: u32) {
        let sent = &mut self.peers.entry(rank).or_default().sent;
        *sent = sent.wrapping_add(1);
    }

    pub fn count_received(&mut self, rank: u32, is_counted: bool) {
        self.heard_from(rank);
        let received = &mut self.peers.entry(rank).or_default().received;
        *received = received.wrapping_add(is_counted.into());
    }

    pub fn received_from(&self, rank: u32) -> u32 {
        self.peers.get(&rank).map_or(0, |peer| peer.received)
    }

    pub fn heard_from(&mut self, rank: u32) {
        let peer = self.peers.entry(rank).or_default();
        if peer.failure.is_none() {
            peer.silent_ticks = 0;
        }
    }

    /// The peer says that it has `received` frames from us.
    pub fn answered(&mut self, rank: u32, received: u32) {
        let peer = self.peers.entry(rank).or_default();
        let is_short = (received.wrapping_sub(peer.sent_before_probe) as i32) < 0;
        peer.is_probed = false;
        peer.is_unproven |= is_short;
        peer.short_counts = if is_short { peer.short_counts.saturating_add(1) } else { 0 };
    }

    /// An operation has failed, and will never be made good.
    pub fn fail(&mut self, rank: u32, cause: String) {
        self.watch(rank);
        self.heard_from(rank);
        self.peers.entry(rank).or_default().failure.get_or_insert(cause);
    }

    /// Calls `probe` for each peer that has been quiet for a quarter of its time, and returns one
    /// that is lost.
    pub fn tick(&mut self, timeouts: Timeouts, mut probe: impl FnMut(u32)) -> Option<(u32, Loss)> {
        let mut lost = None;
        self.watched.retain(|&rank| {
            let peer = self.peers.entry(rank).or_default();
            peer.is_watched = peer.is_unproven || peer.is_probed;
            peer.silent_ticks = peer.silent_ticks.saturating_add(1);
            if let Some(loss) = peer.loss(timeouts) {
                lost.get_or_insert((rank, loss));
            } else if peer.is_unproven && !peer.is_probed && peer.silent_ticks > timeouts.with_silence / 4 {
                (peer.is_unproven, peer.is_probed) = (peer.failure.is_some(), true);
                // A recount asks about the same frames, so that later ones cannot keep it short.
                if peer.short_counts == 0 {
                    peer.sent_before_probe = peer.sent;
                }
                peer.is_unproven |= peer.sent != peer.sent_before_probe;
                probe(rank);
            }
            peer.is_watched
        });
        lost
    }
}

impl Health {
    fn loss(&self, timeouts: Timeouts) -> Option<Loss> {
        match &self.failure {
            Some(cause) => (self.silent_ticks > timeouts.with_failure).then(|| Loss::Failed(cause.clone())),
            None if self.short_counts > MOST_SHORT_COUNTS => Some(Loss::Dropped),
            None => (self.is_probed && self.silent_ticks > timeouts.with_silence).then_some(Loss::Silent),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUTS: Timeouts = Timeouts { with_silence: 20, with_failure: 3 };
    const PEER: u32 = 2;

    fn after_one_message() -> Liveness {
        let mut liveness = Liveness::default();
        liveness.watch(PEER);
        liveness.count_sent(PEER);
        liveness
    }

    /// The tick at which the peer is lost, and the probes until then. It answers with `counts`.
    fn run(
        liveness: &mut Liveness,
        counts: &[u32],
        between: fn(&mut Liveness, u32),
    ) -> (Option<(u32, Loss)>, usize) {
        let mut probes = 0;
        let lost = (1..100).find_map(|tick| {
            between(liveness, PEER);
            let before = probes;
            let lost = liveness.tick(TIMEOUTS, |_| probes += 1);
            if let Some(&count) = counts.get(before).filter(|_| probes > before) {
                liveness.heard_from(PEER);
                liveness.answered(PEER, count);
            }
            lost.filter(|&(rank, _)| rank == PEER).map(|(_, loss)| (tick, loss))
        });
        (lost, probes)
    }

    #[test]
    fn a_silent_peer_is_probed_once_and_lost_on_time_however_much_we_send() {
        assert_eq!(run(&mut after_one_message(), &[], Liveness::watch), (Some((21, Loss::Silent)), 1));
    }

    #[test]
    fn a_peer_that_has_everything_is_left_in_peace() {
        let mut liveness = after_one_message();
        assert_eq!(run(&mut liveness, &[1], |_, _| {}), (None, 1));
        assert!(liveness.watched.is_empty());
    }

    #[test]
    fn a_talkative_peer_needs_no_probe() {
        assert_eq!(run(&mut after_one_message(), &[], Liveness::heard_from), (None, 0));
    }

    #[test]
    fn a_late_message_is_forgiven_and_a_missing_one_is_not() {
        assert_eq!(run(&mut after_one_message(), &[0, 0, 1], |_, _| {}), (None, 3));
        assert_eq!(run(&mut after_one_message(), &[0, 0, 0], |_, _| {}), (Some((19, Loss::Dropped)), 3));
    }

    #[test]
    fn a_failure_is_final() {
        let (mut liveness, cause) = (after_one_message(), "connection reset".to_owned());
        liveness.fail(PEER, cause.clone());
        assert_eq!(run(&mut liveness, &[], Liveness::heard_from), (Some((4, Loss::Failed(cause))), 0));
    }
}
