//! An agent: it reaches the hosts below it, runs its own ranks, and relays for them all.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use gasnet_job::Invitation;
use gasnet_job::process::{exit_now, say};
use libc::{SIGCHLD, SIGKILL, SIGUSR1, SIGUSR2};

use super::links::{Children, Sink, Tally};
use super::messages::{self, Down, GREETING, SharedWriter, Stage, Up};
use super::pmi::{self, Request};
use super::ranks::Ranks;
use super::{Event, Host, Plan, Store, in_thread, ssh, watch_signals};

/// Who waits for a value.
enum Asker {
    Rank(usize),
    Child(usize),
}

struct Agent {
    plan: Plan,
    host: Host,
    parent: Sender<Up>,
    children: Children,
    ranks: Ranks,
    store: Store,
    askers: HashMap<String, Vec<Asker>>,
    has_joined: bool,
}

/// Serves the parent at the other end of a link, to the end of the job.
pub fn run(from_parent: impl Read + Send + 'static, mut to_parent: impl Write + Send + 'static) -> ! {
    let mut from_parent = BufReader::new(from_parent);
    let first = to_parent.write_all(GREETING.as_bytes()).and_then(|()| messages::read(&mut from_parent));
    let Ok(Down::Plan(plan, hosts)) = first else {
        say("gasnetrun", "no job came on standard input, which the remote shell must pass on");
        exit_now(1)
    };
    let (sender, events) = mpsc::channel();
    watch_signals(sender.clone());
    let to_self = sender.clone();
    in_thread(move || {
        while let Ok(message) = messages::read(&mut from_parent) {
            let _ = to_self.send(Event::FromParent(message));
        }
        let _ = to_self.send(Event::ParentGone);
    });
    let (link, to_self): (SharedWriter, _) = (Arc::new(Mutex::new(to_parent)), sender.clone());
    let parent = messages::outbox(link.clone(), move || drop(to_self.send(Event::ParentGone)));
    // A broken link shows when it is read.
    let sink: Sink = Arc::new(move |stream, bytes| {
        drop(messages::write(&mut *link.lock().unwrap(), &Up::Written(stream, bytes)))
    });
    let mut agent = Agent {
        plan: *plan,
        host: hosts[0].clone(),
        parent,
        children: Children::new(sender.clone(), sink.clone()),
        ranks: Ranks::new(sender, sink),
        store: Store::new(),
        askers: HashMap::new(),
        has_joined: false,
    };
    match agent.prepare(&hosts[1..]) {
        Ok(()) => agent.count(Tally::Ready),
        Err(why) => agent.report(Up::Failed(1, why)),
    }
    agent.serve(&events);
    // Dropping the agent closes its queue, whose thread speaks once `Done` has been written.
    events
        .iter()
        .find(|event| !matches!(event, Event::FromChild(..) | Event::FromParent(_) | Event::Signal(SIGCHLD)));
    exit_now(0)
}

impl Agent {
    fn prepare(&mut self, below: &[Host]) -> Result<(), String> {
        if let Some(folder) = &self.plan.folder {
            let hint = "GASNET_SSH_REMOTE_PATH names another folder";
            std::env::set_current_dir(folder).map_err(|error| {
                format!("cannot enter {} on {}: {error}; {hint}", folder.display(), self.host.name)
            })?;
        }
        ssh::reach(&mut self.children, &self.plan, below)
    }

    fn report(&self, message: Up) {
        // A broken link shows when it is read.
        let _ = self.parent.send(message);
    }

    /// Counts a message from a child, or from this agent's own side.
    fn count(&mut self, tally: Tally) {
        let (others, message) = match tally {
            Tally::Ready => (1, Up::Ready),
            Tally::BarrierIn => (self.host.ranks.len(), Up::BarrierIn),
            Tally::Done => unreachable!("it ends the loop"),
        };
        if self.children.count(tally, others) {
            self.report(message);
        }
    }

    fn serve(mut self, events: &Receiver<Event>) {
        loop {
            let mut is_done = false;
            match events.recv_timeout(self.ranks.patience()) {
                Ok(Event::FromParent(message)) => self.obey(message),
                Ok(Event::FromChild(_, Up::Done)) => is_done = self.children.count(Tally::Done, 1),
                Ok(Event::FromChild(child, message)) => self.relay(child, message),
                Ok(Event::FromRank(index, line)) => self.answer(index, &line),
                Ok(Event::OutputEnded) => self.ranks.note_end_of_output(),
                Ok(Event::Signal(SIGCHLD)) => {
                    self.ranks.endings().into_iter().for_each(|ending| self.report(ending))
                }
                Ok(Event::Signal(signal @ (SIGUSR1 | SIGUSR2))) => self.ranks.signal(signal),
                Ok(Event::ParentGone | Event::Signal(_)) => {
                    // The agents below see their links close, and do the same.
                    self.ranks.signal(SIGKILL);
                    exit_now(1)
                }
                Err(_) => {}
            }
            if is_done || (self.ranks.have_just_ended() && self.children.count(Tally::Done, 1)) {
                return self.report(Up::Done);
            }
        }
    }

    fn obey(&mut self, message: Down) {
        if !matches!(message, Down::Input(_) | Down::Value(..)) {
            self.children.broadcast(&message);
        }
        match message {
            Down::Start => {
                if let Err(why) = self.ranks.start(&self.plan, &self.host, &self.parent) {
                    self.report(Up::Failed(Invitation::CANNOT_RUN, why));
                }
            }
            Down::Input(bytes) => self.ranks.give_input(bytes),
            Down::Signal(signal) => self.ranks.signal(signal),
            Down::Stop => self.ranks.stop(),
            Down::BarrierOut => self.ranks.leave_barrier(),
            Down::Value(key, value) => {
                for asker in self.askers.remove(&key).unwrap_or_default() {
                    self.tell(asker, &key, value.clone());
                }
                self.store.extend(value.map(|value| (key, value)));
            }
            Down::Plan(..) => {}
        }
    }

    fn relay(&mut self, child: usize, message: Up) {
        match message {
            Up::Ready => self.count(Tally::Ready),
            Up::BarrierIn => self.count(Tally::BarrierIn),
            Up::Get(key) => self.look_up(Asker::Child(child), key),
            Up::Joined if std::mem::replace(&mut self.has_joined, true) => {}
            Up::Put(ref key, ref value) => {
                self.store.insert(key.clone(), value.clone());
                self.report(message);
            }
            other => self.report(other),
        }
    }

    fn answer(&mut self, index: usize, line: &str) {
        let (request, reply) = pmi::read(line, self.plan.size);
        match request {
            Request::Join => {
                self.ranks.reach(index, Stage::Joined);
                self.relay(0, Up::Joined);
            }
            Request::Put(key, value) => self.relay(0, Up::Put(key, value)),
            Request::Get(key) => self.look_up(Asker::Rank(index), key),
            Request::Barrier => {
                self.ranks.enter_barrier(index);
                self.count(Tally::BarrierIn);
            }
            Request::SignOff => self.ranks.reach(index, Stage::SignedOff),
            Request::Abort(status) => self.report(Up::Abort(status)),
            Request::Question => {}
        }
        reply.inspect(|reply| self.ranks.reply(index, reply));
    }

    /// A value travels only to where it is wanted, and to each agent once.
    fn look_up(&mut self, asker: Asker, key: String) {
        if let Some(value) = self.store.get(&key) {
            return self.tell(asker, &key, Some(value.clone()));
        }
        if !self.askers.contains_key(&key) {
            self.report(Up::Get(key.clone()));
        }
        self.askers.entry(key).or_default().push(asker);
    }

    fn tell(&self, asker: Asker, key: &str, value: Option<String>) {
        match asker {
            Asker::Rank(index) => self.ranks.reply(index, &pmi::value_reply(value.as_deref())),
            Asker::Child(child) => self.children.send(child, Down::Value(key.to_owned(), value)),
        }
    }
}
