//! Deciding that a peer is lost.
//!
//! A peer is watched from the moment that we send it anything until it answers a later probe. Time is
//! counted in the watchdog's ticks, so a job that is suspended as a whole loses nobody.

use super::library::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Silent,
    Failed(Errno),
}

#[derive(Clone, Copy, Default)]
struct Health {
    is_watched: bool,
    /// Whether we have sent something that no probe has followed.
    is_unproven: bool,
    is_probed: bool,
    silent_ticks: u32,
    failure: Option<Errno>,
}

/// After how many ticks a peer is lost.
#[derive(Clone, Copy)]
pub struct Patience {
    pub with_silence: u32,
    /// When a peer dies its connections break at once; this lets the launcher be first to say why.
    pub with_failure: u32,
}

pub struct Liveness {
    peers: Box<[Health]>,
    watched: Vec<u32>,
}

impl Liveness {
    pub fn new(size: u32) -> Self {
        Self { peers: vec![Health::default(); size as usize].into(), watched: Vec::new() }
    }

    pub fn watch(&mut self, rank: u32) {
        let peer = &mut self.peers[rank as usize];
        peer.is_unproven = true;
        if !peer.is_watched {
            (peer.is_watched, peer.silent_ticks) = (true, 0);
            self.watched.push(rank);
        }
    }

    pub fn heard_from(&mut self, rank: u32) {
        let peer = &mut self.peers[rank as usize];
        if peer.failure.is_none() {
            peer.silent_ticks = 0;
        }
    }

    pub fn answered(&mut self, rank: u32) {
        self.peers[rank as usize].is_probed = false;
    }

    /// An operation has failed, and will never be made good.
    pub fn fail(&mut self, rank: u32, errno: Errno) {
        self.watch(rank);
        self.heard_from(rank);
        self.peers[rank as usize].failure.get_or_insert(errno);
    }

    /// Calls `probe` for each peer that has been quiet for a quarter of its time, and returns one that is lost.
    pub fn tick(&mut self, patience: Patience, mut probe: impl FnMut(u32)) -> Option<(u32, Loss)> {
        let mut lost = None;
        self.watched.retain(|&rank| {
            let peer = &mut self.peers[rank as usize];
            peer.is_watched = peer.is_unproven || peer.is_probed;
            peer.silent_ticks = peer.silent_ticks.saturating_add(1);
            match peer.failure {
                Some(errno) if peer.silent_ticks > patience.with_failure => {
                    lost = Some((rank, Loss::Failed(errno)))
                }
                None if peer.is_probed && peer.silent_ticks > patience.with_silence => {
                    lost = lost.or(Some((rank, Loss::Silent)));
                }
                None if peer.is_unproven
                    && !peer.is_probed
                    && peer.silent_ticks > patience.with_silence / 4 =>
                {
                    (peer.is_unproven, peer.is_probed) = (false, true);
                    probe(rank);
                }
                _ => {}
            }
            peer.is_watched
        });
        lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Patience = Patience { with_silence: 20, with_failure: 3 };

    /// The tick at which a peer is lost, and the probes until then.
    fn run(
        liveness: &mut Liveness,
        mut between: impl FnMut(&mut Liveness),
    ) -> (Option<(u32, u32, Loss)>, u32) {
        let mut probes = 0;
        let lost = (1..100).find_map(|tick| {
            between(liveness);
            liveness.tick(PATIENCE, |_| probes += 1).map(|(rank, loss)| (tick, rank, loss))
        });
        (lost, probes)
    }

    #[test]
    fn a_silent_peer_is_probed_once_and_lost_on_time_however_much_we_send() {
        assert_eq!(run(&mut Liveness::new(4), |all| all.watch(2)), (Some((21, 2, Loss::Silent)), 1));
    }

    #[test]
    fn a_peer_that_answers_is_left_in_peace() {
        let mut liveness = Liveness::new(4);
        liveness.watch(2);
        assert_eq!(run(&mut liveness, |all| all.answered(2)), (None, 1));
        assert!(liveness.watched.is_empty());
    }

    #[test]
    fn a_talkative_peer_needs_no_probe() {
        let mut liveness = Liveness::new(4);
        liveness.watch(2);
        assert_eq!(run(&mut liveness, |all| all.heard_from(2)), (None, 0));
    }

    #[test]
    fn a_failure_is_final() {
        let (mut liveness, errno) = (Liveness::new(4), Errno(libc::ECONNRESET));
        liveness.fail(1, errno);
        assert_eq!(run(&mut liveness, |all| all.heard_from(1)), (Some((4, 1, Loss::Failed(errno))), 0));
    }
}
