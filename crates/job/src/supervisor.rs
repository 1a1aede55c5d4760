//! The process that starts a job's ranks, watches them and exits with the job's status.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use rustix::process::Pid;

use crate::board::{Board, Stage};
use crate::ending::{Cause, How, Step, Timeline};
use crate::member::Invitation;
use crate::signals::{self, Catcher, Disposition};
use crate::{MAX_LOCAL_RANKS, futex, process, tripwire};

/// The signals that a process which watches ranks must hear of and survive.
pub const WATCHED_SIGNALS: [c_int; 7] = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// The least time that a failed or interrupted job's processes get to end by themselves.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// The board, the ends of two pipes, and one for the moment.
const OWN_FILES: u64 = 6;

/// What a process is after [`fork_ranks`].
pub enum Role {
    Supervisor(Box<Supervisor>),
    Rank(Invitation),
}

/// Forks `size` ranks. Returns once in each of them, and once in the calling process.
///
/// The ranks share the caller's output and process group. Only rank 0 keeps its input.
/// The standard descriptors must be open, as they are in a Rust program.
pub fn fork_ranks(size: u32) -> io::Result<Role> {
    if !(1..=MAX_LOCAL_RANKS).contains(&size) {
        let limit = format!("one host runs from 1 to {MAX_LOCAL_RANKS} ranks");
        return Err(io::Error::other(limit));
    }
    process::allow_more_files(OWN_FILES);
    let (file, board) = Board::create(size)?;
    let (quit_reader, quit_pipe) = tripwire::pipe()?;
    let (kill_reader, kill_pipe) = tripwire::pipe()?;
    let catcher = Catcher::open(&WATCHED_SIGNALS, &board.news);
    let mut children = HashMap::new();
    for rank in 0..size {
        match process::fork_dependent() {
            Ok(Some(child)) => children.insert(child, rank),
            Ok(None) => {
                catcher.close();
                if rank != 0 {
                    process::silence_input()?;
                }
                return Ok(Role::Rank(Invitation {
                    rank,
                    board: file.into_raw_fd(),
                    quit_pipe: quit_reader.into_raw_fd(),
                    kill_pipe: kill_reader.into_raw_fd(),
                }));
            }
            Err(error) => {
                children.keys().for_each(|&child| process::kill(child, SIGKILL));
                catcher.close();
                return Err(error);
            }
        };
    }
    Ok(Role::Supervisor(Box::new(Supervisor {
        name: String::new(),
        board,
        catcher,
        children,
        quit_pipe,
        _kill_pipe: kill_pipe,
        timeline: Timeline::new(size),
        never_joined: None,
        death_reported: false,
        give_up_at: None,
    })))
}

pub struct Supervisor {
    /// What messages begin with.
    name: String,
    board: &'static Board,
    catcher: Catcher,
    /// The rank of each child that has not been collected.
    children: HashMap<Pid, u32>,
    quit_pipe: File,
    /// Closes when this process ends, however it does, and that kills every rank.
    _kill_pipe: File,
    timeline: Timeline,
    /// A rank that exited with status 0 without starting the library. That is fine for `hostname`,
    /// but not once another rank has started it and waits for this one.
    never_joined: Option<u32>,
    death_reported: bool,
    /// When to kill whatever is left, in whatever stage.
    give_up_at: Option<Instant>,
}

impl Supervisor {
    /// Watches the job to its end, and exits with its status. Messages begin with `name`.
    pub fn run(mut self, name: &str) -> ! {
        self.name = name.into();
        Disposition::ignore().install(libc::SIGPIPE);
        self.catcher.listen();
        loop {
            let seen = self.board.news.load(SeqCst);
            let now = Instant::now();
            self.take_signals(now);
            self.read_board(now);
            while let Some((child, status)) = process::reap() {
                self.bury(child, status, now);
            }
            if self.children.is_empty() {
                break;
            }
            let deadline = self.act(now);
            let timeout = deadline.map(|at| at.saturating_duration_since(now));
            futex::wait(&self.board.news, seen, timeout);
        }
        match self.timeline.cause().map(|cause| cause.how) {
            // A shell stops its script only if the command died of the interrupt.
            Some(How::Interrupt(signal)) if c_int::from(signal) != SIGQUIT => signals::die_of(signal.into()),
            _ => process::exit_now(self.timeline.status()),
        }
    }

    fn grace(&self) -> Duration {
        Duration::from_millis(self.board.grace_ms.load(SeqCst))
    }

    fn note(&mut self, cause: Cause, now: Instant) -> bool {
        let decides = self.timeline.note(cause, self.grace(), now);
        if cause.status() != 0 {
            self.board.stopping.store(1, SeqCst);
        }
        decides
    }

    fn take_signals(&mut self, now: Instant) {
        for (signal, from_terminal) in self.catcher.take().filter(|(signal, _)| *signal != SIGCHLD) {
            if signal != SIGUSR1 && signal != SIGUSR2 {
                self.interrupt(signal, now);
            }
            if !from_terminal {
                self.signal_children(signal, |_| true);
            }
        }
    }

    fn interrupt(&mut self, signal: c_int, now: Instant) {
        let how = How::Interrupt(signal as u8);
        let cause = Cause { rank: 0, how };
        if self.note(cause, now) {
            process::say(&self.name, cause);
        }
        self.death_reported = true;
        self.give_up_at.get_or_insert(now + self.grace() + 2 * LEAST_PATIENCE);
    }

    fn read_board(&mut self, now: Instant) {
        for posted in [&self.board.first_success, &self.board.first_failure] {
            if let Some(cause) = Cause::unpack(posted.load(SeqCst)) {
                self.report_death(cause);
                self.note(cause, now);
            }
        }
    }

    /// Reports the first rank that a signal kills, unless the job was being stopped anyway.
    fn report_death(&mut self, cause: Cause) {
        if matches!(cause.how, How::Signal(_)) && !self.death_reported {
            self.death_reported = true;
            process::say(&self.name, cause);
        }
    }

    fn bury(&mut self, child: Pid, status: ExitStatus, now: Instant) {
        let Some(rank) = self.children.remove(&child) else {
            return;
        };
        // What the rank posted before it died says more than its status does.
        self.read_board(now);
        let stage = self.board.reach(rank, Stage::Done);
        let how = match (status.signal(), status.code().unwrap_or(0), stage) {
            (Some(signal), ..) => How::Signal(signal as u8),
            (None, 0, Stage::Absent) => return self.never_joined = Some(rank),
            (None, 0, Stage::Flushing | Stage::Done) => return,
            (None, code, _) => How::SilentExit(code as u8),
        };
        let cause = Cause { rank, how };
        // A rank that aborts after a fatal error has given a better reason already.
        if stage < Stage::Flushing || self.timeline.status() == 0 {
            self.report_death(cause);
        }
        self.note(cause, now);
    }

    /// Does what is due, and returns when to look again.
    fn act(&mut self, now: Instant) -> Option<Instant> {
        let board = self.board;
        if board.grace_ms.load(SeqCst) != 0
            && let Some(rank) = self.never_joined.take()
        {
            let how = How::SilentExit(0);
            self.note(Cause { rank, how }, now);
        }
        let slowest = self.children.values().map(|&rank| board.stage(rank)).min();
        let mut next_step = None;
        if slowest < Some(Stage::Flushing) {
            match self.timeline.due(now) {
                Some(Step::Quit) => self.ask_to_quit(),
                Some(Step::Kill) => self.signal_children(SIGKILL, |stage| stage < Stage::Flushing),
                None => {}
            }
            next_step = self.timeline.deadline();
        } else if slowest == Some(Stage::Done) {
            if board.released.load(SeqCst) == 0 {
                futex::advance(&board.released);
            }
            // Destructors and wrappers may take their time after a success, but not after a failure.
            if board.stopping.load(SeqCst) != 0 {
                self.give_up_at.get_or_insert(now + self.grace().max(LEAST_PATIENCE));
            }
        }
        if self.give_up_at.take_if(|at| *at <= now).is_some() {
            self.death_reported = true;
            self.signal_children(SIGKILL, |_| true);
        }
        next_step.into_iter().chain(self.give_up_at).min()
    }

    fn ask_to_quit(&mut self) {
        if let Some(reason) = self.timeline.reason_to_quit() {
            process::say(&self.name, reason);
        }
        self.death_reported = true;
        self.board.stopping.store(1, SeqCst);
        // This fails only if no rank is left to read it.
        let _ = self.quit_pipe.write(b"q");
        // These have not started the library, so the pipe means nothing to them.
        self.signal_children(SIGTERM, |stage| stage == Stage::Absent);
    }

    fn signal_children(&self, signal: c_int, chosen: impl Fn(Stage) -> bool) {
        for (&child, &rank) in &self.children {
            if chosen(self.board.stage(rank)) {
                process::kill(child, signal);
            }
        }
    }
}
