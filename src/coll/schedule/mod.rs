//! Schedules: pure functions from a team's layout and a rank to that rank's [`Plan`].

mod blocks;
mod combining;
mod tree;

use super::plan::Plan;
use crate::team::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Everyone hears from everyone. An operand may be counted twice, and source is destination.
    Barrier,
    Broadcast,
    Reduce,
    ReduceAll,
    Scatter,
    Gather,
    GatherAll,
    Exchange,
}

/// Everything about a call that its plan depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub pattern: Pattern,
    /// 0 for a pattern that has none.
    pub root: u32,
    /// Whether moving a block costs more than a message's latency.
    pub bulk: bool,
    /// Whether operands must go up one tree, in rank order.
    pub in_order: bool,
}

pub fn plan(layout: &Layout, me: u32, shape: Shape) -> Plan {
    let (size, Shape { root, bulk, .. }) = (layout.size(), shape);
    Plan::new(match shape.pattern {
        Pattern::Barrier => combining::barrier(layout, me),
        Pattern::Broadcast => combining::broadcast(layout, me, shape),
        Pattern::Reduce => combining::reduce(layout, me, shape),
        Pattern::ReduceAll => combining::reduce_all(layout, me, shape),
        Pattern::Scatter => blocks::scatter(size, me, root, bulk),
        Pattern::Gather => blocks::gather(size, me, root, bulk),
        Pattern::GatherAll => blocks::gather_all(size, me),
        Pattern::Exchange => blocks::exchange(size, me, bulk),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_collectives_take_few_messages_on_a_large_team() {
        use Pattern::*;
        for per_host in [1, 48, 4000] {
            let layout = Layout::new((0..4000).map(|rank| rank / per_host));
            for pattern in [Barrier, Broadcast, Reduce, ReduceAll, Scatter, Gather, GatherAll, Exchange] {
                for me in [0, 1, 48, 1999, 3999] {
                    let plan = plan(&layout, me, Shape { pattern, root: 0, bulk: false, in_order: false });
                    let messages: usize =
                        plan.stages.iter().map(|it| it.sends.len() + it.receives.len()).sum();
                    assert!(plan.stages.len() <= 14 && messages <= 48, "{pattern:?} on rank {me}: {plan:?}");
                }
            }
        }
    }

    #[test]
    fn a_broadcast_enters_each_other_host_once() {
        let layout = Layout::new((0..60).map(|rank| rank % 7));
        let shape = Shape { pattern: Pattern::Broadcast, root: 33, bulk: true, in_order: false };
        let crossings = |me| {
            let sends = plan(&layout, me, shape).stages.into_iter().flat_map(|stage| stage.sends);
            sends.filter(|send| layout.group_of(send.peer) != layout.group_of(me)).count()
        };
        assert_eq!((0..60).map(crossings).sum::<usize>(), 6);
    }
}
