//! One team's collectives on one rank. They run in the order of their calls, one at a time.
//!
//! That costs little overlap, since a rank is done with a collective once its messages have left.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::channel::{Channel, Early};
use super::data::Workspace;
use super::direct;
use super::plan::{Flow, Plan, Stage};
use super::schedule::{self, Shape};
use super::task::{Cursor, Task};
use crate::team::Member;
use crate::topology::Rank;
use crate::transport::{Busy, Ticket};

/// What travels with each piece of data.
#[derive(Clone, Copy)]
pub struct Label {
    pub number: u32,
    pub signature: u32,
}

/// The way out. It never waits.
pub trait Wire {
    fn data(&mut self, to: Member, label: Label, payload: &[u8]) -> Result<(), Busy>;
    fn credit(&mut self, to: Member, amount: usize) -> Result<(), Busy>;
}

/// The plans that were used last.
#[derive(Default)]
struct Plans {
    recent: Vec<(Shape, Plan)>,
    replaced: usize,
}

impl Plans {
    fn index_for(&mut self, task: &Task) -> usize {
        self.recent.iter().position(|(shape, _)| *shape == task.shape).unwrap_or_else(|| self.add(task))
    }

    #[cold]
    fn add(&mut self, task: &Task) -> usize {
        const KEPT: usize = 16;
        let entry = (task.shape, schedule::plan(&task.team.layout, task.team.rank, task.shape));
        if self.recent.len() < KEPT {
            self.recent.push(entry);
            return self.recent.len() - 1;
        }
        self.replaced = (self.replaced + 1) % KEPT;
        self.recent[self.replaced] = entry;
        self.replaced
    }
}

/// How far the oldest task has come.
#[derive(Default)]
struct Progress {
    plan: usize,
    stage: usize,
    receiving: Cursor,
    sending: Cursor,
    workspace: Workspace,
    /// Whether the plan has yet to begin, or there is none, because the task is on the board.
    is_on_board: bool,
    /// The index on the board of the member that was last waited for.
    missing: Option<u32>,
}

impl Progress {
    fn begin_plan(&mut self, plans: &mut Plans, task: &Task) {
        (self.plan, self.is_on_board) = (plans.index_for(task), false);
        let plan = &plans.recent[self.plan].1;
        self.workspace.temp.reserve(plan.temp_blocks as usize * task.buffers.block);
        self.enter(0, plan, task);
    }

    /// No message will say when a neighbour has posted, so the queue has to be advanced again.
    fn unless_missing(&mut self, step: Result<(), u32>) -> Result<(), Busy> {
        self.missing = step.err();
        step.map_err(|_| Busy)
    }

    fn enter(&mut self, index: usize, plan: &Plan, task: &Task) {
        (self.stage, self.receiving, self.sending) = (index, Cursor::default(), Cursor::default());
        for copy in plan.stages.get(index).map_or(&[][..], |stage| &stage.copies) {
            // SAFETY: it is the next step of the task's plan, for which `begin_plan` made room.
            unsafe { task.buffers.copy(&mut self.workspace, copy) };
        }
    }

    fn may_receive(&self, stage: &Stage) -> bool {
        stage.flow != Flow::Swap || self.sending.is_ahead_of(&stage.sends, &self.receiving)
    }

    fn may_send(&self, stage: &Stage) -> bool {
        stage.flow != Flow::Relay || self.receiving.is_ahead_of(&stage.receives, &self.sending)
    }

    /// The member whose message can be used now.
    fn awaited(&self, stage: &Stage, task: &Task) -> Option<Member> {
        let (receive, _) = self.receiving.next(&stage.receives, task).filter(|_| self.may_receive(stage))?;
        Some(task.team.address_of(receive.peer))
    }

    /// Uses the message that is awaited.
    fn receive(&mut self, stage: &Stage, task: &Task, signature: u32, payload: &[u8]) {
        let (receive, range) = self.receiving.next(&stage.receives, task).expect("a message is awaited");
        task.check_signature(|| receive.peer, signature);
        assert_eq!(payload.len(), range.len(), "equal signatures cut a hop alike");
        // SAFETY: as in `enter`, and the payload is as long as its range of the span.
        unsafe { task.buffers.absorb(&mut self.workspace, receive, range.start, payload) };
        self.receiving.pass(&stage.receives, task, range.end);
    }
}

#[derive(Default)]
pub struct Queue {
    tasks: VecDeque<Task>,
    progress: Progress,
    plans: Plans,
    /// By job rank, since a message can come before this rank knows the team's members.
    channels: BTreeMap<Rank, Channel>,
    credits_due: Vec<(Member, usize)>,
    /// The memory of a few early messages, for the next ones.
    spares: Vec<Vec<u8>>,
    /// Whether it is among those that the next polls will advance.
    pub is_listed: bool,
}

const SPARES_KEPT: usize = 8;
const TASKS_KEPT: usize = 1024;

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn push(&mut self, task: Task) {
        if let Some(board) = &task.team.board {
            board.queued.store(true, Relaxed);
        }
        self.tasks.push_back(task);
        if self.tasks.len() == 1 {
            self.begin_oldest();
        }
    }

    /// Gives the newest task a ticket to complete, unless it has finished already.
    pub fn track_newest(&mut self, ticket: impl FnOnce() -> Ticket) {
        if let Some(task) = self.tasks.back_mut() {
            task.done = Some(ticket());
        }
    }

    fn begin_oldest(&mut self) {
        match self.tasks.front() {
            Some(task) if task.board.is_none() => self.progress.begin_plan(&mut self.plans, task),
            _ => self.progress.is_on_board = true,
        }
    }

    /// Uses a message from job rank `source` if it is the one awaited, and otherwise keeps a copy.
    /// Says whether it was used.
    pub fn deliver(&mut self, source: Rank, Label { number, signature }: Label, payload: &[u8]) -> bool {
        let channel = self.channels.entry(source).or_default();
        if number == channel.used
            && let Some(task) = self.tasks.front().filter(|_| !self.progress.is_on_board)
            && let Some(stage) = self.plans.recent[self.progress.plan].1.stages.get(self.progress.stage)
            && let Some(sender) = self.progress.awaited(stage, task).filter(|it| it.job_rank == source)
        {
            self.progress.receive(stage, task, signature, payload);
            self.credits_due.extend(channel.note_used(payload.len()).map(|amount| (sender, amount)));
            return true;
        }
        let mut copy = self.spares.pop().unwrap_or_default();
        payload.clone_into(&mut copy);
        channel.keep(number, Early { signature, payload: copy });
        false
    }

    pub fn credit(&mut self, source: Rank, amount: usize) {
        self.channels.entry(source).or_default().credit(amount);
    }

    /// Does all that can be done now. After [`Busy`] it must be called again; otherwise only a
    /// message can help.
    pub fn advance(&mut self, wire: &mut impl Wire) -> Result<(), Busy> {
        let outcome = self.run_tasks(wire);
        while let Some(&(to, amount)) = self.credits_due.last() {
            wire.credit(to, amount)?;
            self.credits_due.pop();
        }
        outcome
    }

    fn run_tasks(&mut self, wire: &mut impl Wire) -> Result<(), Busy> {
        while !self.tasks.is_empty() && self.run_oldest(wire)? {
            self.progress.workspace.trim();
            let Task { team, done, .. } = self.tasks.pop_front().expect("it has just run");
            if let Some(board) = team.board.as_ref().filter(|_| self.tasks.is_empty()) {
                board.queued.store(false, Release);
            }
            if let Some(ticket) = done {
                ticket.complete();
            }
            self.begin_oldest();
        }
        if self.tasks.is_empty() {
            self.tasks.shrink_to(TASKS_KEPT);
        }
        Ok(())
    }

    /// Says whether the task has finished.
    fn run_oldest(&mut self, wire: &mut impl Wire) -> Result<bool, Busy> {
        let Self { tasks, progress, plans, channels, credits_due, spares, .. } = self;
        let task = &tasks[0];
        if let Some(board) = task.board.filter(|_| progress.is_on_board) {
            if let Some(part) = direct::part_of(board, task) {
                return progress.unless_missing(part.advance(board, task, 0)).map(|()| true);
            }
            let collected = direct::collect(board, task, &mut progress.workspace);
            progress.unless_missing(collected)?;
            progress.begin_plan(plans, task);
        }
        let plan = &plans.recent[progress.plan].1;
        while let Some(stage) = plan.stages.get(progress.stage) {
            let sent = send_what_is_ready(progress, stage, task, channels, wire);
            if progress.sending.is_done(&stage.sends) && progress.receiving.is_done(&stage.receives) {
                progress.enter(progress.stage + 1, plan, task);
            } else if let Some(sender) = progress.awaited(stage, task)
                && let Some(channel) = channels.get_mut(&sender.job_rank)
                && let Some(Early { signature, payload }) = channel.take_early()
            {
                progress.receive(stage, task, signature, &payload);
                credits_due.extend(channel.note_used(payload.len()).map(|amount| (sender, amount)));
                if spares.len() < SPARES_KEPT {
                    spares.push(payload);
                }
            } else {
                return sent.map(|()| false);
            }
        }
        let published =
            task.board.map_or(Ok(()), |board| direct::publish(board, task, &mut progress.workspace));
        progress.unless_missing(published).map(|()| true)
    }

    /// What the oldest task is waiting for, if there is one.
    pub fn describe(&self) -> Option<String> {
        let (task, progress) = (self.tasks.front()?, &self.progress);
        let job_rank = |rank| task.team.address_of(rank).job_rank;
        let stage = || self.plans.recent.get(progress.plan)?.1.stages.get(progress.stage);
        let need = if let Some(missing) = progress.missing {
            format!("to hear from rank {}", job_rank(task.team.neighbours().rank(missing)))
        } else if let Some(sender) = progress.awaited(stage()?, task) {
            format!("to hear from rank {}", sender.job_rank)
        } else {
            format!(
                "rank {} to take its data",
                job_rank(progress.sending.next(&stage()?.sends, task)?.0.peer)
            )
        };
        Some(format!("{} on a team of {} needs {need}", task.call, task.team.size))
    }
}

fn send_what_is_ready(
    progress: &mut Progress,
    stage: &Stage,
    task: &Task,
    channels: &mut BTreeMap<Rank, Channel>,
    wire: &mut impl Wire,
) -> Result<(), Busy> {
    while let Some((send, range)) =
        progress.sending.next(&stage.sends, task).filter(|_| progress.may_send(stage))
    {
        let to = task.team.address_of(send.peer);
        let channel = channels.entry(to.job_rank).or_default();
        if !channel.has_room_for(range.len()) {
            break;
        }
        let label = Label { number: channel.sent, signature: task.signature };
        // SAFETY: as in `Progress::enter`.
        wire.data(to, label, unsafe {
            task.buffers.read(&mut progress.workspace, send.span, range.clone())
        })?;
        channel.note_sent(range.len());
        progress.sending.pass(&stage.sends, task, range.end);
    }
    Ok(())
}
