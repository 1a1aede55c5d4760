//! Start-up: the ranks agree on a secret and a provider, and learn each other's addresses.

use super::credits::Window;
use super::engine::Engine;
use super::library::Offer;
use super::wire::Codec;
use super::{process, provider};
use crate::bootstrap;
use crate::config::settings::network::AM_THROTTLE;
use crate::error::fatal;

/// The engine, and the names of its provider and device.
pub fn connect(spans_hosts: bool) -> Result<(Engine, String, String), String> {
    let (codec, window, job_name) = agree_on_terms();
    provider::prepare(codec.size, job_name);
    let survey = process::keeping_signal_handlers(|| provider::survey(spans_hosts)).and_then(|survey| {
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
            (Some(offer), None) => match try_provider(offer, codec, window) {
                Ok(engine) => return Ok((engine, offer.provider.clone(), offer.device.clone())),
                Err(reason) => failures.push(format!("{name}: {reason}")),
            },
            (_, rank) => failures.push(format!("{name}: rank {} does not have it", rank.unwrap_or_default())),
        }
    }
    failures.extend(survey.refusals);
    Err(explain(failures.join("; ")))
}

/// Rank 0 picks the secret, and a name for the job that need not be secret. The least throttle holds.
fn agree_on_terms() -> (Codec, Window, u64) {
    let throttle = *AM_THROTTLE.get();
    if !(1..=u16::MAX.into()).contains(&throttle) {
        fatal!("GASNET_AM_THROTTLE='{throttle}' is not between 1 and {}", u16::MAX);
    }
    let mine = [process::unguessable(), process::unguessable(), throttle];
    let all = bootstrap::all_gather(bytemuck::bytes_of(&mine));
    let all: Vec<[u64; 3]> = all.iter().map(|terms| bytemuck::pod_read_unaligned(terms)).collect();
    let [secret, job_name, _] = all[0];
    let window = all.iter().fold(throttle, |least, terms| least.min(terms[2]));
    (Codec { secret, rank: bootstrap::rank(), size: bootstrap::size() }, Window(window as u16), job_name)
}

/// Succeeds on every rank or on none.
fn try_provider(offer: &Offer, codec: Codec, window: Window) -> Result<Engine, String> {
    let mut engine = process::keeping_signal_handlers(|| Engine::open(offer, codec, window));
    let names =
        gather(engine.as_mut().map_err(|reason| reason.clone()).and_then(|engine| engine.endpoint.name()))?;
    let mut engine = engine?;
    let addresses: Result<Vec<_>, _> = names.iter().map(|name| engine.endpoint.insert(name)).collect();
    gather(addresses.as_ref().map(|_| Vec::new()).map_err(String::clone))?;
    engine.addresses = addresses?;
    Ok(engine)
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
