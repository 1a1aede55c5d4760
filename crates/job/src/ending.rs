//! Why a job ends, with what status, and when its remaining ranks are stopped.

use std::fmt;
use std::time::{Duration, Instant};

use crate::signals;

/// After a failure, the time in which ranks that are about to exit anyway can do so.
const SETTLE: Duration = Duration::from_millis(400);
/// The most that ranks get after one has left with status 0 but without a word.
const AFTER_SILENT_EXIT: Duration = Duration::from_secs(1);
/// Keeps a huge grace period from overflowing the clock.
const FOR_EVER: Duration = Duration::from_secs(u32::MAX as u64);
/// From SIGQUIT to SIGKILL.
const TO_QUIT: Duration = Duration::from_secs(1);
/// Added for each rank, because ranks may have to queue for a core to run their handlers.
const TO_QUIT_PER_RANK: Duration = Duration::from_millis(2);

/// The way in which one rank, or the launcher, began the end of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// `gasnet_exit` with this status. The client has asked for the job's end, so nothing is said of it.
    Exit(u8),
    /// `exit` or a return from `main`, with this status.
    Return(u8),
    /// The process ended with this status behind the library's back, as `_exit` does.
    SilentExit(u8),
    /// A fatal error, which the rank has already reported.
    Fatal,
    /// The rank was killed by this signal.
    Signal(u8),
    /// The launcher received this signal.
    Interrupt(u8),
    /// The rank's control connection broke.
    Lost,
}

/// What began the end of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    pub rank: u32,
    pub how: How,
}

impl Cause {
    /// Packs the cause into a word that is never zero.
    pub fn pack(self) -> u64 {
        let (kind, detail) = match self.how {
            How::Exit(status) => (1, status),
            // A program with an older library in it reads only the low byte of the kind.
            How::Return(status) => (0x101, status),
            How::SilentExit(status) => (2, status),
            How::Fatal => (3, 0),
            How::Signal(signal) => (4, signal),
            How::Interrupt(signal) => (5, signal),
            How::Lost => (6, 0),
        };
        u64::from(self.rank) << 32 | kind << 8 | u64::from(detail)
    }

    pub fn unpack(word: u64) -> Option<Self> {
        let [detail, kind, variant, ..] = word.to_le_bytes();
        let how = match kind {
            1 if variant == 0 => How::Exit(detail),
            1 => How::Return(detail),
            2 => How::SilentExit(detail),
            3 => How::Fatal,
            4 => How::Signal(detail),
            5 => How::Interrupt(detail),
            6 => How::Lost,
            _ => return None,
        };
        let rank = (word >> 32) as u32;
        Some(Self { rank, how })
    }

    /// The exit status that stands for this cause, by the shell's convention.
    pub fn status(self) -> u8 {
        match self.how {
            How::Exit(status) | How::Return(status) | How::SilentExit(status) => status,
            How::Signal(signal) | How::Interrupt(signal) => 128 | signal,
            How::Fatal => 128 | libc::SIGABRT as u8,
            How::Lost => 1,
        }
    }

    /// A graver cause replaces a milder one. Among equals the first stays.
    fn gravity(self) -> u8 {
        match self.how {
            How::Exit(0) | How::Return(0) => 0,
            How::SilentExit(0) => 1,
            _ => 2,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rank = self.rank;
        match self.how {
            How::Exit(status) | How::Return(status) => write!(out, "rank {rank} exited with status {status}"),
            How::SilentExit(0) => {
                write!(out, "rank {rank} ended without calling gasnet_exit or exit")
            }
            How::SilentExit(status) => write!(out, "rank {rank} ended with status {status}"),
            How::Fatal => write!(out, "rank {rank} had a fatal error"),
            How::Signal(signal) => {
                let signal = signals::describe(signal.into());
                write!(out, "rank {rank} was killed by {signal}")
            }
            How::Interrupt(signal) => {
                write!(out, "interrupted by {}", signals::describe(signal.into()))
            }
            How::Lost => write!(out, "lost rank {rank}: it died or cannot be reached"),
        }
    }
}

/// What is to be done to the ranks that are still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Quit,
    Kill,
}

/// The course of a job's end: a first cause, a wait, SIGQUIT, another wait, SIGKILL.
pub struct Timeline {
    size: u32,
    cause: Option<Cause>,
    next: Option<(Instant, Step)>,
    forced: bool,
}

impl Timeline {
    pub fn new(size: u32) -> Self {
        Self { size, cause: None, next: None, forced: false }
    }

    /// Records a cause, and returns whether it now decides the job's status.
    ///
    /// Once ranks have been told to quit, what they exit with no longer counts.
    pub fn note(&mut self, cause: Cause, grace: Duration, now: Instant) -> bool {
        let graver = |known: Cause| cause.gravity() > known.gravity();
        if self.forced || !self.cause.is_none_or(graver) {
            return false;
        }
        let wait = match cause.how {
            How::Exit(0) | How::Return(0) | How::Interrupt(_) => grace.min(FOR_EVER),
            How::SilentExit(0) => grace.min(AFTER_SILENT_EXIT),
            _ => SETTLE,
        };
        let quit_at = self.next.map_or(now + wait, |(at, _)| at.min(now + wait));
        self.next = Some((quit_at, Step::Quit));
        self.cause = Some(cause);
        true
    }

    /// Takes the step that is due. Call it only while some rank is still running.
    pub fn due(&mut self, now: Instant) -> Option<Step> {
        let (_, step) = self.next.take_if(|(at, _)| *at <= now)?;
        if step == Step::Quit {
            self.forced = true;
            let patience = TO_QUIT + TO_QUIT_PER_RANK * self.size.min(crate::MAX_LOCAL_RANKS);
            self.next = Some((now + patience, Step::Kill));
        }
        Some(step)
    }

    /// When the next step is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.next.map(|(at, _)| at)
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// The job's exit status.
    pub fn status(&self) -> u8 {
        match self.cause {
            // Ranks that all leave by _exit(0) have succeeded. One that deserts the others has not.
            Some(cause) if cause.how == How::SilentExit(0) => self.forced.into(),
            Some(cause) => cause.status(),
            None => 0,
        }
    }

    /// What to tell the user at [`Step::Quit`]. Errors and signals were reported as they came.
    pub fn reason_to_quit(&self) -> Option<String> {
        let cause = self.cause?;
        match cause.how {
            How::Return(0) => {
                Some(format!("{cause}; stopping the ranks that are still running after GASNET_EXITTIMEOUT"))
            }
            How::Return(_) | How::SilentExit(_) => Some(format!("{cause}; stopping the other ranks")),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRACE: Duration = Duration::from_secs(5);

    fn after(causes: &[How], now: Instant) -> Timeline {
        let mut timeline = Timeline::new(4);
        for (rank, &how) in (0..).zip(causes) {
            timeline.note(Cause { rank, how }, GRACE, now);
        }
        timeline
    }

    #[test]
    fn causes_survive_packing() {
        use How::*;
        for how in [Exit(0), Return(3), SilentExit(255), Fatal, Signal(9), Interrupt(2), Lost] {
            for rank in [0, u32::MAX] {
                let cause = Cause { rank, how };
                assert_eq!(Cause::unpack(cause.pack()), Some(cause));
            }
        }
        assert_eq!(Cause::unpack(0), None);
    }

    #[test]
    fn the_first_failure_decides_and_cuts_the_grace_period_short() {
        let now = Instant::now();
        assert_eq!(after(&[How::Exit(0)], now).deadline(), Some(now + GRACE));
        let timeline = after(&[How::Exit(0), How::Exit(7), How::Signal(9)], now);
        assert_eq!(timeline.status(), 7);
        assert_eq!(timeline.deadline(), Some(now + SETTLE));
    }

    #[test]
    fn statuses_after_sigquit_do_not_count() {
        let now = Instant::now();
        let mut timeline = after(&[How::Exit(0)], now);
        assert_eq!(timeline.due(now), None);
        assert_eq!(timeline.due(now + GRACE), Some(Step::Quit));
        let how = How::Exit(4);
        assert!(!timeline.note(Cause { rank: 1, how }, GRACE, now + GRACE));
        assert_eq!(timeline.due(now + 2 * GRACE), Some(Step::Kill));
        assert_eq!((timeline.status(), timeline.deadline()), (0, None));
    }

    #[test]
    fn a_silent_exit_fails_only_if_others_must_be_stopped() {
        let now = Instant::now();
        let mut timeline = after(&[How::SilentExit(0)], now);
        assert_eq!(timeline.status(), 0);
        timeline.due(now + GRACE);
        assert_eq!(timeline.status(), 1);
    }
}
