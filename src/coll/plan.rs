//! The language that schedules are written in: what one rank sends, receives and copies.
//!
//! A plan counts in blocks and knows no addresses or lengths, so one serves many calls.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Source,
    Dest,
    /// Memory of the library's, for as long as the collective runs.
    Temp,
}

/// Consecutive blocks of an area.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub area: Area,
    pub first: u32,
    pub count: u32,
}

impl Area {
    pub fn blocks(self, first: u32, count: u32) -> Span {
        Span { area: self, first, count }
    }

    pub fn block(self, index: u32) -> Span {
        self.blocks(index, 1)
    }
}

/// A span on its way to or from `peer`, a rank of the team.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub peer: u32,
    pub span: Span,
    /// For a receive that reduces: the area with the left operand. What arrives is the right one.
    pub left: Option<Area>,
}

impl Span {
    pub fn with(self, peer: u32) -> Hop {
        Hop { peer, span: self, left: None }
    }
}

/// How the sends and the receives of a stage wait for each other, chunk by chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Independent,
    /// A chunk is sent on once it has come from every peer.
    Relay,
    /// A chunk may be overwritten once it has gone to every peer.
    Swap,
}

#[derive(Debug, Default)]
pub struct Stage {
    /// From and to. They are made before anything else in the stage.
    pub copies: Vec<(Span, Span)>,
    pub receives: Vec<Hop>,
    pub sends: Vec<Hop>,
    pub flow: Flow,
}

impl Stage {
    pub fn copying(copies: Vec<(Span, Span)>) -> Self {
        Self { copies, ..Self::default() }
    }

    pub fn new(flow: Flow, receives: Vec<Hop>, sends: Vec<Hop>) -> Self {
        Self { copies: Vec::new(), receives, sends, flow }
    }

    pub fn is_empty(&self) -> bool {
        self.copies.is_empty() && self.receives.is_empty() && self.sends.is_empty()
    }
}

/// Stages that run one after another. A plan must finish even if only one message at a time can be
/// on its way from one rank to another.
#[derive(Debug)]
pub struct Plan {
    pub stages: Vec<Stage>,
    pub temp_blocks: u32,
}

impl Plan {
    pub fn new(mut stages: Vec<Stage>) -> Self {
        stages.retain(|stage| !stage.is_empty());
        let written = stages.iter().flat_map(|stage| {
            stage.copies.iter().map(|&(_, to)| to).chain(stage.receives.iter().map(|receive| receive.span))
        });
        let ends = written.filter(|span| span.area == Area::Temp).map(|span| span.first + span.count);
        Self { temp_blocks: ends.max().unwrap_or(0), stages }
    }
}
