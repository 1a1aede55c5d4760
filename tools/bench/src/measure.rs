//! Running a table: its jobs take turns, so that a drift in the machine touches all of them alike.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::launch::{Site, Variant};
use crate::model::{Probe, Sample, Table};

/// Few enough that the other library runs the same case within half a second.
const CASES_A_TURN: usize = 7;

/// A probe that failed has no samples. One that could not be run has no entry.
pub type Measurements = BTreeMap<Probe, Vec<Sample>>;

pub fn runnable_probes<'a>(site: &Site, table: &'a Table, variant: Variant) -> Vec<&'a Probe> {
    let mut seen = BTreeSet::new();
    let probes = table.rows.iter().flat_map(|row| row.probes());
    probes.filter(|&probe| site.has(probe.program, variant) && seen.insert(probe)).collect()
}

pub fn table(site: &Site, table: &Table, variant: Variant) -> Result<Measurements> {
    let mut measurements = Measurements::new();
    let mut jobs: BTreeMap<_, Vec<&Probe>> = BTreeMap::new();
    for probe in runnable_probes(site, table, variant) {
        let own_job = (!probe.reading.is_batches()).then_some(&probe.case);
        let turn =
            measurements.keys().filter(|earlier| earlier.program == probe.program).count() / CASES_A_TURN;
        jobs.entry((turn, own_job, probe.reading, probe.ranks, probe.program)).or_default().push(probe);
        measurements.insert(probe.clone(), Vec::new());
    }
    for _ in 0..table.rounds {
        for probes in jobs.values_mut() {
            run_around_failures(site, probes, variant, table.batch_ms, &mut measurements)?;
        }
    }
    Ok(measurements)
}

/// A case that ends its job is taken out of `probes`, and the cases after it get a new job.
fn run_around_failures(
    site: &Site,
    probes: &mut Vec<&Probe>,
    variant: Variant,
    batch_ms: u32,
    measurements: &mut Measurements,
) -> Result<()> {
    let mut next = 0;
    while next < probes.len() {
        let harvest = site.run(&probes[next..], variant, batch_ms)?;
        while let Some(&probe) = probes.get(next) {
            let samples: Vec<_> = harvest.samples.iter().filter(|(case, _)| *case == probe.case).collect();
            if samples.is_empty() {
                break;
            }
            measurements.entry(probe.clone()).or_default().extend(samples.iter().map(|(_, sample)| sample));
            next += 1;
        }
        let reason = harvest.failure.as_deref().unwrap_or("it printed nothing");
        if next < probes.len() {
            let failed = probes.remove(next);
            eprintln!(
                "bench: {} failed in {}: {reason}",
                failed.case,
                site.executable(failed.program, variant).display()
            );
            measurements.insert(failed.clone(), Vec::new());
        } else if harvest.failure.is_some() {
            eprintln!("bench: a job ended badly after its last case: {reason}");
        }
    }
    Ok(())
}
