//! An agent's own ranks: their processes, their standard streams and their PMI sockets.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use gasnet_job::process::allow_more_files;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitIdOptions, kill_process_group};

use super::links::{Sink, ending_of, spawn_detached};
use super::messages::{Stage, Stream, Up};
use super::{Event, Host, Plan, in_thread, pmi};

/// How long what the ranks have left running, such as a `tee`, may go on after the last has ended.
const STRAGGLERS: Duration = Duration::from_secs(1);

struct Rank {
    number: u32,
    process: Pid,
    socket: Option<Arc<UnixStream>>,
    stage: Stage,
    is_in_barrier: bool,
    has_ended: bool,
}

impl Rank {
    fn signal(&self, signal: i32) {
        // It fails only if the whole group has ended.
        Signal::from_named_raw(signal).map(|signal| kill_process_group(self.process, signal));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Waiting,
    Running,
    /// The ranks have ended, and their output may not have.
    Draining(Instant),
    Ended,
}

pub struct Ranks {
    events: Sender<Event>,
    sink: Sink,
    ranks: Vec<Rank>,
    phase: Phase,
    input: Option<Sender<Vec<u8>>>,
    open_streams: usize,
    /// Closing it tells the threads that carry output to stop at what is there.
    keep_reading: Vec<PipeWriter>,
    is_stopping: bool,
}

impl Ranks {
    pub fn new(events: Sender<Event>, sink: Sink) -> Self {
        let (ranks, keep_reading) = (Vec::new(), Vec::new());
        Self {
            events,
            sink,
            ranks,
            phase: Phase::Waiting,
            input: None,
            open_streams: 0,
            keep_reading,
            is_stopping: false,
        }
    }

    pub fn start(&mut self, plan: &Plan, host: &Host, parent: &Sender<Up>) -> Result<(), String> {
        self.phase = Phase::Running;
        allow_more_files(host.ranks.len() as u64 + 16);
        self.try_start(plan, host, parent).map_err(|error| {
            format!(
                "cannot run '{}' on {}: {}",
                plan.command[0].display(),
                host.name,
                crate::why_not_run(&error)
            )
        })
    }

    fn try_start(&mut self, plan: &Plan, host: &Host, parent: &Sender<Up>) -> io::Result<()> {
        // As on one host, the ranks share their streams, on which lines are written whole.
        let streams = match plan.carries_streams {
            true => Some((self.carry_output(Stream::Output)?, self.carry_output(Stream::Error)?)),
            false => None,
        };
        let is_sent = |name: &OsString| plan.folder.is_some() || std::env::var_os(name).is_none();
        for &number in &host.ranks {
            let mut command = crate::command_for(&plan.command);
            command.envs(plan.environment.iter().filter(|(name, _)| is_sent(name)).cloned());
            command.envs(plan.folder.iter().map(|folder| ("PWD", folder))).env("GASNETI_ATTENDED", "1");
            if let Some((output, error)) = &streams {
                command.stdout(output.try_clone()?).stderr(error.try_clone()?);
                command.stdin(if number == 0 { Stdio::piped() } else { Stdio::null() });
            }
            let sockets =
                (!plan.has_other_service).then(|| offer_pmi(&mut command, number, plan.size)).transpose()?;
            let mut child = spawn_detached(command, Signal::KILL)?;
            if let Some(input) = child.stdin.take() {
                self.input = Some(carry_input(input, parent.clone()));
            }
            let socket = sockets.map(|(ours, _)| Arc::new(ours));
            if let Some(socket) = socket.clone() {
                let (index, events) = (self.ranks.len(), self.events.clone());
                in_thread(move || {
                    let lines = BufReader::new(&*socket).lines().map_while(Result::ok);
                    lines.for_each(|line| drop(events.send(Event::FromRank(index, line))));
                });
            }
            // Under another launcher's service, it is that which learns how far a rank has come.
            let stage = if socket.is_some() { Stage::Absent } else { Stage::SignedOff };
            let process = Pid::from_child(&child);
            self.ranks.push(Rank { number, process, socket, stage, is_in_barrier: false, has_ended: false });
        }
        Ok(())
    }

    fn carry_output(&mut self, stream: Stream) -> io::Result<PipeWriter> {
        let ((output, for_ranks), (stop, keep_reading)) = (io::pipe()?, io::pipe()?);
        // A read that empties the pipe ends where a rank's write did.
        let mut bytes = vec![0; rustix::pipe::fcntl_getpipe_size(&output)?];
        let (sink, events) = (self.sink.clone(), self.events.clone());
        in_thread(move || {
            while has_more(&output, &stop)
                && let Ok(count @ 1..) = (&output).read(&mut bytes)
            {
                sink(stream, bytes[..count].to_vec());
            }
            let _ = events.send(Event::OutputEnded);
        });
        self.keep_reading.push(keep_reading);
        self.open_streams += 1;
        Ok(for_ranks)
    }

    pub fn give_input(&self, bytes: Vec<u8>) {
        // Rank 0 may have closed its input.
        self.input.as_ref().map(|input| input.send(bytes));
    }

    pub fn note_end_of_output(&mut self) {
        self.open_streams -= 1;
    }

    pub fn reply(&self, index: usize, reply: &str) {
        // A rank that has died is noticed as a process.
        self.ranks[index]
            .socket
            .as_deref()
            .map(|mut socket| socket.write_all(format!("cmd={reply}\n").as_bytes()));
    }

    pub fn reach(&mut self, index: usize, stage: Stage) {
        self.ranks[index].stage = stage;
    }

    pub fn enter_barrier(&mut self, index: usize) {
        self.ranks[index].is_in_barrier = true;
        if self.is_stopping {
            self.ranks[index].signal(libc::SIGKILL);
        }
    }

    pub fn leave_barrier(&mut self) {
        for index in 0..self.ranks.len() {
            self.ranks[index].is_in_barrier = false;
            self.reply(index, pmi::BARRIER_REPLY);
        }
    }

    pub fn signal(&self, signal: i32) {
        self.ranks.iter().for_each(|rank| rank.signal(signal));
    }

    /// Ranks that have met stop each other. One in the barrier runs no signal handler.
    pub fn stop(&mut self) {
        self.is_stopping = true;
        self.ranks
            .iter()
            .filter(|rank| rank.stage == Stage::Absent)
            .for_each(|rank| rank.signal(libc::SIGTERM));
        self.ranks.iter().filter(|rank| rank.is_in_barrier).for_each(|rank| rank.signal(libc::SIGKILL));
    }

    /// The reports of the ranks that have ended since the last call.
    pub fn endings(&mut self) -> Vec<Up> {
        let ending = |member: &mut Rank| {
            let (ending, rank, stage) =
                (ending_of(member.process, WaitIdOptions::NOHANG)?, member.number, member.stage);
            member.has_ended = true;
            Some(match ending {
                Ok(status) => Up::Exited { rank, status, stage },
                Err(signal) => Up::Killed { rank, signal, stage },
            })
        };
        self.ranks.iter_mut().filter(|rank| !rank.has_ended).filter_map(ending).collect()
    }

    /// How long the agent may sleep before it calls `have_just_ended`.
    pub fn patience(&self) -> Duration {
        match self.phase {
            Phase::Draining(since) if !self.keep_reading.is_empty() => {
                STRAGGLERS.saturating_sub(since.elapsed())
            }
            _ => Duration::MAX,
        }
    }

    /// True once: when the ranks and all that they started are gone, and their output has been passed on.
    pub fn have_just_ended(&mut self) -> bool {
        if self.phase == Phase::Running && self.ranks.iter().all(|rank| rank.has_ended) {
            self.phase = Phase::Draining(Instant::now());
        }
        let Phase::Draining(since) = self.phase else { return false };
        if self.open_streams == 0 || since.elapsed() >= STRAGGLERS {
            self.signal(libc::SIGKILL);
            self.keep_reading.clear();
        }
        if self.open_streams == 0 {
            self.phase = Phase::Ended;
        }
        self.phase == Phase::Ended
    }
}

/// Returns our end of a socket, and the end that the next process inherits.
fn offer_pmi(command: &mut Command, rank: u32, size: u32) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    rustix::io::fcntl_setfd(&theirs, rustix::io::FdFlags::empty())?;
    command.env("PMI_FD", theirs.as_raw_fd().to_string());
    command.env("PMI_RANK", rank.to_string()).env("PMI_SIZE", size.to_string());
    Ok((ours, theirs))
}

/// Waits for output. False if there is none and `stop` has been closed.
fn has_more(output: &PipeReader, stop: &PipeReader) -> bool {
    let mut watched = [PollFd::new(output, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok() && !watched[0].revents().is_empty()
}

fn carry_input(mut rank_0: ChildStdin, parent: Sender<Up>) -> Sender<Vec<u8>> {
    let (sender, pieces) = mpsc::channel::<Vec<u8>>();
    in_thread(move || {
        for piece in pieces.iter().take_while(|piece| !piece.is_empty()) {
            if rank_0.write_all(&piece).is_err() || parent.send(Up::InputTaken).is_err() {
                return;
            }
        }
    });
    sender
}
