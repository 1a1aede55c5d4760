//! The driver behind `make bench` and `make costs`. `bench/README.md` describes the method.
//!
//! `needs` lists the programs for make to build, `run` measures, and `costs` counts instructions.

mod compare;
mod costs;
mod launch;
mod measure;
mod model;
mod plot;
mod report;
mod scale;
mod tables;

use std::collections::BTreeSet;
use std::fs;
use std::process::ExitCode;

use launch::{Site, Variant};
use model::{Program, Table};
use pico_args::Arguments;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run_command(Arguments::from_env()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_command(mut args: Arguments) -> Result<bool> {
    let command = args.subcommand()?.unwrap_or_default();
    let site = Site {
        stage: args.value_from_str("--stage")?,
        programs: args.value_from_str("--programs")?,
        peer: args.opt_value_from_str("--peer")?,
        peer_everything: args.opt_value_from_str("--peer-everything")?,
    };
    for (name, peer) in [("PEER", &site.peer), ("PEER_EVERYTHING", &site.peer_everything)] {
        if let Some(peer) = peer.as_ref().filter(|peer| !peer.join("lib/pkgconfig").is_dir()) {
            let peer = peer.display();
            return Err(format!("{name}={peer} is not an install of GASNet: it has no lib/pkgconfig").into());
        }
    }
    match command.as_str() {
        "needs" => {
            print_needs(&site, &select(&mut args)?);
            Ok(true)
        }
        "run" => run(&site, &select(&mut args)?),
        "costs" => costs::check(&site, args.contains("--update")),
        _ => Err("run this through `make bench` or `make costs`".into()),
    }
}

/// A comma-separated option, in lower case. If `known` is not empty it has all that may be listed.
fn list(args: &mut Arguments, option: &'static str, known: &[&str]) -> Result<Vec<String>> {
    let text = args.opt_value_from_str::<_, String>(option)?.unwrap_or_default().to_lowercase();
    let words: Vec<_> = text.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    match words.iter().find(|word| !known.is_empty() && !known.contains(word)) {
        Some(word) => Err(format!("'{word}' is not one of {}", known.join(", ")).into()),
        None => Ok(words.into_iter().map(str::to_owned).collect()),
    }
}

/// The chosen rows of the chosen tables, once for each chosen mode, and the chosen parts of `cluster`.
type Selection = (Vec<(Table, Variant)>, Vec<scale::Part>);

fn select(args: &mut Arguments) -> Result<Selection> {
    let known: Vec<_> = tables::all().iter().map(|table| table.name).chain([scale::NAME]).collect();
    let names = list(args, "--tables", &known)?;
    let (modes, words) = (list(args, "--modes", &["seq", "par"])?, list(args, "--rows", &[])?);
    let rounds: Option<std::num::NonZeroU32> = args.opt_value_from_str("--rounds")?;
    let chosen = |list: &[String], name| list.is_empty() || list.iter().any(|item| item == name);

    let mut selection = Vec::new();
    for mut table in tables::all().into_iter().filter(|table| chosen(&names, table.name)) {
        table.rounds = rounds.map_or(table.rounds, u32::from);
        table.rows.retain(|row| {
            let text = format!("{} {}", row.title, row.probe.case).to_lowercase();
            words.is_empty() || words.iter().any(|word| text.contains(word))
        });
        for &mode in table.modes.iter().filter(|mode| chosen(&modes, mode) && !table.rows.is_empty()) {
            selection.push((
                Table { rows: table.rows.clone(), ..table },
                Variant { network: table.network, mode },
            ));
        }
    }
    let is_chosen =
        |word: &str| chosen(&names, scale::NAME) && (words.is_empty() || words.iter().any(|it| it == word));
    let parts: Vec<_> = scale::PARTS.iter().filter(|(word, _)| is_chosen(word)).map(|it| it.1).collect();
    if selection.is_empty() && parts.is_empty() {
        return Err("no row matches TABLE, ROWS and MODE".into());
    }
    Ok((selection, parts))
}

fn print_needs(site: &Site, (selection, parts): &Selection) {
    let mut needs = BTreeSet::new();
    for (table, variant) in selection {
        let probes = measure::runnable_probes(site, table, *variant);
        needs.extend(probes.iter().filter_map(|probe| site.relay_for(probe)));
        needs.extend(probes.iter().map(|probe| site.executable(probe.program, *variant)));
    }
    needs.extend(scale::PROGRAMS.iter().filter(|_| !parts.is_empty()).map(|name| site.programs.join(name)));
    for path in needs {
        println!("{}", path.display());
    }
}

/// Says whether all of our cases ran. A missed target is reported, but is not a failure.
fn run(site: &Site, (selection, parts): &Selection) -> Result<bool> {
    let (mut document, mut judged, mut misses, mut all_ran) = (String::new(), 0, Vec::new(), true);
    for (table, variant) in selection {
        let label = format!("{}-{}", table.name, variant.mode);
        if site.peer.is_some() && !site.has(Program::Peer, *variant) {
            eprintln!("bench: {label}: PEER has no library for this conduit and mode, so ours runs alone");
        }
        let measurements = measure::table(site, table, *variant)?;
        let lines = report::lines(table, &measurements);
        let title = format!("{} ({})", table.title, variant.mode);
        let text = report::markdown(&title, &lines);
        print!("{text}");
        document += &text;
        if let Some(svg) = plot::draw(&title, &lines) {
            fs::write(site.programs.join(format!("{label}.svg")), svg)?;
        }
        all_ran &= lines.iter().all(|line| line.figures.is_some());
        for floors in lines.chunk_by(|a, b| a.row.title == b.row.title) {
            let verdicts: Vec<_> = floors.iter().filter_map(report::Line::on_target).collect();
            judged += usize::from(!verdicts.is_empty());
            misses.extend(verdicts.contains(&false).then(|| format!("{label}: {}", floors[0].row.title)));
        }
    }
    if !parts.is_empty() {
        let mut counts = Vec::new();
        for part in parts {
            counts.extend(part(site)?);
        }
        let text = scale::markdown(&counts);
        print!("{text}");
        document += &text;
        judged += counts.len();
        misses.extend(
            counts.iter().filter(|it| !it.on_target()).map(|it| format!("{}: {}", scale::NAME, it.title)),
        );
    }
    fs::write(site.programs.join("report.md"), document)?;
    println!(
        "{} of {judged} rows are on target. Tables and plots are in {}.",
        judged - misses.len(),
        site.programs.display()
    );
    for miss in misses {
        println!("  missed: {miss}");
    }
    Ok(all_ran)
}
