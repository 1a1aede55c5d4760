//! Start-up: the ranks agree on a provider, and learn each other's addresses.

use super::endpoint::Endpoint;
use super::library::Offer;
use super::provider;
use crate::bootstrap;
use crate::config::settings::network::OFI_STRICT;
use crate::transport::fabric::Fabric;
use gasnet_job::signals;

/// Collective over the job. Offers `adopt` each provider that all ranks have, best first, until it
/// succeeds on every rank.
pub fn connect<T>(
    spans_hosts: bool,
    job_name: u64,
    adopt: &dyn Fn(Box<dyn Fabric>) -> Result<T, String>,
) -> Result<T, String> {
    provider::prepare(bootstrap::size(), job_name);
    let survey = signals::keeping_handlers(|| provider::survey(spans_hosts)).and_then(|survey| {
        if survey.usable.is_empty() { Err(survey.refusals.join("; ")) } else { Ok(survey) }
    });
    let names = survey.as_ref().map_err(String::clone).map(|survey| {
        let names: Vec<_> = survey.usable.iter().map(|offer| &*offer.provider).collect();
        names.join("\n").into_bytes()
    });
    let explain = |reasons: String| format!("no network provider works: {reasons}");
    let lists = gather(names).map_err(explain)?;
    let survey = survey?;

    let lists: Vec<_> = lists.iter().map(|list| String::from_utf8_lossy(list)).collect();
    let mut failures = Vec::new();
    for name in lists[0].lines() {
        let offer = survey.usable.iter().find(|offer| offer.provider == name);
        let lacking = lists.iter().position(|list| !list.lines().any(|other| other == name));
        match (offer, lacking) {
            (Some(offer), None) => match try_provider(offer, adopt) {
                Ok(adopted) => return Ok(adopted),
                Err(reason) => failures.push(format!("{name}: {reason}")),
            },
            (_, rank) => failures.push(format!("{name}: rank {} does not have it", rank.unwrap_or_default())),
        }
    }
    failures.extend(survey.refusals);
    Err(explain(failures.join("; ")))
}

/// Succeeds on every rank or on none.
fn try_provider<T>(offer: &Offer, adopt: &dyn Fn(Box<dyn Fabric>) -> Result<T, String>) -> Result<T, String> {
    let open = || Endpoint::open(offer, bootstrap::size() as usize, *OFI_STRICT.get());
    let mut endpoint = signals::keeping_handlers(open);
    let names = gather(endpoint.as_mut().map_err(|reason| reason.clone()).and_then(Endpoint::address))?;
    let mut endpoint = endpoint?;
    let inserted = names.iter().try_for_each(|name| endpoint.insert(name));
    let adopted = inserted.and_then(|()| adopt(Box::new(endpoint)));
    gather(adopted.as_ref().map(|_| Vec::new()).map_err(String::clone))?;
    adopted
}

/// Every rank's bytes, or the complaint of the first that has one.
fn gather(mine: Result<Vec<u8>, String>) -> Result<Vec<Vec<u8>>, String> {
    let is_ok = mine.is_ok();
    let mut record = mine.unwrap_or_else(String::into_bytes);
    record.push(is_ok.into());
    let unwrap = |(rank, mut record): (usize, Vec<u8>)| match record.pop() {
        Some(1) => Ok(record),
        _ => Err(format!("on rank {rank}, {}", String::from_utf8_lossy(&record))),
    };
    bootstrap::all_gather(&record).into_iter().enumerate().map(unwrap).collect()
}
