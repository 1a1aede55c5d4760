//! SVG plots of a table: bars of ratios, or curves of time against size.

use crate::model::{Target, Unit, size_name};
use crate::report::Line;

const OURS: &str = "#1f6fb2";
const MISSED: &str = "#c8502d";
const BASELINE: &str = "#8a8a8a";
const GRID: &str = "#e2e2e2";
const INK: &str = "#222";

#[derive(Default)]
struct Drawing(String);

impl Drawing {
    fn text(&mut self, (x, y): (f64, f64), anchor: &str, colour: &str, text: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        self.0 +=
            &format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}' fill='{colour}'>{text}</text>\n");
    }

    fn line(&mut self, points: &[(f64, f64)], colour: &str, width: u32) {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let points = points.join(" ");
        self.0 +=
            &format!("<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='{width}'/>\n");
    }

    fn finish(self, title: &str, width: f64, height: f64) -> String {
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
             font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n\
             <text x='16' y='24' font-size='15' font-weight='bold'>{title}</text>\n{}</svg>\n",
            self.0
        )
    }
}

/// None if there is nothing to draw.
pub fn draw(title: &str, lines: &[Line]) -> Option<String> {
    if lines.iter().any(|line| line.row.curve.is_some()) { curves(title, lines) } else { bars(title, lines) }
}

/// A bar for each row, at the floor where we do worse.
fn bars(title: &str, lines: &[Line]) -> Option<String> {
    const LEFT: f64 = 330.0;
    const SPAN: f64 = 380.0;
    const TOP: f64 = 58.0;
    const PITCH: f64 = 22.0;
    let worst_of_row = lines.chunk_by(|a, b| a.row.title == b.row.title).filter_map(|floors| {
        let ratios = floors.iter().filter_map(|line| Some((line, line.figures?.ratio()?)));
        ratios.max_by(|a, b| a.1.total_cmp(&b.1))
    });
    let bars: Vec<_> = worst_of_row.collect();
    let end = bars.iter().map(|bar| bar.1).reduce(f64::max)?.clamp(1.25, 3.0);
    let x = |ratio: f64| LEFT + SPAN * ratio.min(end) / end;
    let bottom = TOP + PITCH * bars.len() as f64;

    let mut drawing = Drawing::default();
    drawing.text(
        (16.0, 42.0),
        "start",
        BASELINE,
        "Our figure over the baseline's: shorter is better. A tick marks the target.",
    );
    for tick in (0..=(end * 4.0) as u32).map(|quarters| f64::from(quarters) / 4.0) {
        drawing.line(&[(x(tick), TOP), (x(tick), bottom)], if tick == 1.0 { BASELINE } else { GRID }, 1);
        drawing.text((x(tick), bottom + 16.0), "middle", INK, &tick.to_string());
    }
    for (index, (line, ratio)) in bars.into_iter().enumerate() {
        let y = TOP + PITCH * (index as f64 + 0.5);
        drawing.text((LEFT - 8.0, y + 4.0), "end", INK, &line.row.title);
        let colour = line.on_target().map_or(BASELINE, |met| if met { OURS } else { MISSED });
        drawing.line(&[(LEFT, y), (x(ratio), y)], colour, 12);
        drawing.text((LEFT + SPAN + 12.0, y + 4.0), "start", INK, &format!("{ratio:.2}"));
        if let Target::Ratio(most) = line.row.target
            && most <= end
        {
            drawing.line(&[(x(most), y - 9.0), (x(most), y + 9.0)], INK, 2);
        }
    }
    Some(drawing.finish(title, LEFT + SPAN + 60.0, bottom + 30.0))
}

const PANEL: (f64, f64) = (300.0, 230.0);
const PANELS_ACROSS: usize = 3;

fn curves(title: &str, lines: &[Line]) -> Option<String> {
    let mut drawing = Drawing::default();
    drawing.text((16.0, 42.0), "start", OURS, "gasnet-rs");
    drawing.text((90.0, 42.0), "start", BASELINE, "peer");
    drawing.text((135.0, 42.0), "start", INK, "Time for one operation: lower is better.");
    let name = |line: &Line| line.row.curve.map(|(name, _)| name);
    let panels: Vec<_> = lines.chunk_by(|a, b| name(a) == name(b)).collect();
    for (index, lines) in panels.iter().enumerate() {
        let corner =
            (PANEL.0 * (index % PANELS_ACROSS) as f64, 50.0 + PANEL.1 * (index / PANELS_ACROSS) as f64);
        panel(&mut drawing, corner, name(&lines[0])?, lines);
    }
    let height = 50.0 + PANEL.1 * panels.len().div_ceil(PANELS_ACROSS) as f64;
    Some(drawing.finish(title, PANEL.0 * PANELS_ACROSS as f64 + 10.0, height))
}

/// One operation on logarithmic axes. A size that was seen at two floors is drawn at the lower.
fn panel(drawing: &mut Drawing, (left, top): (f64, f64), name: &str, lines: &[Line]) {
    let mut points: Vec<_> =
        lines.iter().filter_map(|line| Some((line.row.curve?.1, line.figures?))).collect();
    points.dedup_by_key(|point| point.0);
    let (Some(first), Some(last)) = (points.first(), points.last()) else { return };
    let sizes = (first.0.ilog2(), last.0.ilog2().max(first.0.ilog2() + 1));
    let logs = || points.iter().flat_map(|(_, at)| [Some(at.ours), at.baseline]).flatten().map(f64::log10);
    let decades = (logs().fold(f64::MAX, f64::min).floor(), logs().fold(0.0, f64::max).floor() + 1.0);

    let (from_x, to_x, from_y, to_y) = (left + 66.0, left + PANEL.0 - 14.0, top + PANEL.1 - 30.0, top + 30.0);
    let x = |power: u32| from_x + (to_x - from_x) * f64::from(power - sizes.0) / f64::from(sizes.1 - sizes.0);
    let y = |value: f64| from_y + (to_y - from_y) * (value.log10() - decades.0) / (decades.1 - decades.0);

    drawing.text((from_x, top + 18.0), "start", INK, name);
    for value in (decades.0 as i32..=decades.1 as i32).map(|decade| 10f64.powi(decade)) {
        drawing.line(&[(from_x, y(value)), (to_x, y(value))], GRID, 1);
        drawing.text((from_x - 6.0, y(value) + 4.0), "end", BASELINE, &Unit::Nanoseconds.format(value));
    }
    for power in (sizes.0..=sizes.1).step_by(((sizes.1 - sizes.0) as usize / 3).max(1)) {
        drawing.line(&[(x(power), from_y), (x(power), to_y)], GRID, 1);
        drawing.text((x(power), from_y + 16.0), "middle", BASELINE, &size_name(1 << power));
    }
    let peer: Vec<_> =
        points.iter().filter_map(|(size, at)| Some((x(size.ilog2()), y(at.baseline?)))).collect();
    let ours: Vec<_> = points.iter().map(|(size, at)| (x(size.ilog2()), y(at.ours))).collect();
    drawing.line(&peer, BASELINE, 2);
    drawing.line(&ours, OURS, 2);
}
