//! Instruction counts of the hot paths, held against committed budgets. Unlike times, they do not
//! vary with the machine's load.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::Result;
use crate::launch::Site;

const BUDGETS: &str = "bench/costs/budgets.txt";
const HEADING: &str = "# The most x86-64 instructions that one operation may take, with the client's loop, in the release build.\n\
                       # `make costs` checks them, and `make costs UPDATE=1` rewrites them.\n";

const ROUND_TRIP: [&str; 3] = [".send_question", ".receive_and_reply", ".receive_reply"];

/// Room for other compilers and C libraries.
fn budget_for(count: u64) -> u64 {
    count + count / 10 + 4
}

pub fn check(site: &Site, update: bool) -> Result<bool> {
    let mut counts = BTreeMap::new();
    for mode in ["seq", "par"] {
        counts.extend(count(site, mode)?);
    }
    if update {
        let lines: Vec<_> =
            counts.iter().map(|(path, &count)| format!("{path:<26} {:>5}\n", budget_for(count))).collect();
        fs::write(BUDGETS, HEADING.to_owned() + &lines.concat())?;
    }
    let text = fs::read_to_string(BUDGETS).map_err(|error| format!("{BUDGETS}: {error}"))?;
    let mut budgets = BTreeMap::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let entry = line
            .split_once(char::is_whitespace)
            .and_then(|(path, most)| Some((path, most.trim().parse::<u64>().ok()?)));
        let (path, most) = entry.ok_or_else(|| format!("{BUDGETS}: '{line}' is not a path and a count"))?;
        budgets.insert(path, most);
    }
    if !budgets.keys().eq(counts.keys()) {
        return Err(format!(
            "{BUDGETS} does not list the paths that were counted: run `make costs UPDATE=1`"
        )
        .into());
    }

    println!("{:<26} {:>12} {:>6}", "path", "instructions", "budget");
    for ((path, count), budget) in counts.iter().zip(budgets.values()) {
        println!("{path:<26} {count:>12} {budget:>6}{}", if count > budget { "  OVER" } else { "" });
    }
    Ok(counts.values().zip(budgets.values()).all(|(count, budget)| count <= budget))
}

fn count(site: &Site, mode: &str) -> Result<Vec<(String, u64)>> {
    // The profiles stay here, for callgrind_annotate.
    let folder = site.programs.join(format!("callgrind-{mode}"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    let mut command = Command::new(site.stage.join("bin/gasnetrun"));
    command.args(["-n", "2", "valgrind", "--quiet", "--tool=callgrind"]);
    command.arg(format!("--callgrind-out-file={}/%p", folder.display()));
    command
        .arg(site.programs.join(format!("costs-{mode}")))
        .arg(site.control_file()?.0)
        .args(["1", "1", "costs"]);
    if !command.status()?.success() {
        return Err(format!("{command:?} failed").into());
    }
    let mut counts = Vec::new();
    for entry in fs::read_dir(&folder)? {
        let file = entry?.path();
        if let Some((path, count)) = parse_profile(&String::from_utf8_lossy(&fs::read(&file)?)) {
            fs::rename(file, site.programs.join(format!("{mode}.{path}.callgrind")))?;
            counts.push((format!("{mode}.{path}"), count));
        }
    }
    fs::remove_dir_all(folder)?;
    let legs = counts.iter().filter(|(path, _)| ROUND_TRIP.iter().any(|leg| path.ends_with(leg)));
    counts.push((format!("{mode}.short_round_trip"), legs.map(|(_, count)| count).sum()));
    Ok(counts)
}

/// The label and the instructions for each operation, if the profile is one that the program asked for.
fn parse_profile(profile: &str) -> Option<(String, u64)> {
    let field = |name| profile.lines().find_map(|line| line.strip_prefix(name));
    let (path, operations) = field("desc: Trigger: Client Request: cost ")?.split_once(' ')?;
    let total: u64 = field("totals: ")?.trim().parse().ok()?;
    Some((path.to_owned(), total / operations.parse::<u64>().ok()?))
}
