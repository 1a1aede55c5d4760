//! Start-up: the settings, and the terms that all ranks agree on.

use super::credits::Throttle;
use super::delay::Delayed;
use super::sending::Batching;
use super::wire::Codec;
use super::{Network, watchdog};
use crate::bootstrap;
use crate::config::settings::network::{AM_THROTTLE, BATCHING, OFI_DELAY, PINNABLE_RATIO};
use crate::error::fatal;
use crate::segment::limit::{self, Sharers};
use crate::sys::host;
use crate::transport::fabric::Fabric;

const DEFAULT_PINNABLE_RATIO: f64 = 0.7;

/// Builds the transport on a fabric, or says why this rank cannot.
pub type Adopt<'a> = &'a dyn Fn(Box<dyn Fabric>) -> Result<Network, String>;

/// Collective over the job. `connect` is given a public name for the job, and offers fabrics until
/// every rank adopts one.
pub fn open(
    sharers: Sharers,
    connect: impl FnOnce(u64, Adopt) -> Result<Network, String>,
) -> Result<Network, String> {
    let ratio = *PINNABLE_RATIO.get();
    if let Some(ratio) = ratio.filter(|ratio| !(0.0..=1.0).contains(ratio)) {
        fatal!("GASNET_PHYSMEM_PINNABLE_RATIO='{ratio}' is not between 0 and 1");
    }
    let (codec, throttle, job_name) = agree_on_terms();
    let mut network = connect(job_name, &|mut fabric| {
        if !OFI_DELAY.get().is_zero() {
            fabric = Box::new(Delayed::new(fabric, *OFI_DELAY.get()));
        }
        let batching = BATCHING.get().then(|| Batching::suiting(fabric.limits()));
        Network::new(fabric, codec, throttle, batching)
    })?;
    if let Some(ratio) = ratio.or(network.offloads.then_some(DEFAULT_PINNABLE_RATIO)) {
        network.register_at_most(limit::pinnable_share(ratio, sharers));
    }
    watchdog::start()?;
    Ok(network)
}

/// Rank 0 picks the secret, and a name for the job that need not be secret. The least throttle holds.
fn agree_on_terms() -> (Codec, Throttle, u64) {
    let throttle = *AM_THROTTLE.get();
    if let Some(throttle) = throttle.filter(|throttle| !(1..=u16::MAX.into()).contains(throttle)) {
        fatal!("GASNET_AM_THROTTLE='{throttle}' is not between 1 and {}", u16::MAX);
    }
    let mine = [host::unguessable(), host::unguessable(), throttle.unwrap_or(u64::MAX)];
    let [secret, job_name, least] =
        bootstrap::reduce(mine, |[secret, name, least], [.., other]| [secret, name, least.min(other)]);
    let codec = Codec { secret, rank: bootstrap::rank(), size: bootstrap::size() };
    (codec, u16::try_from(least).map_or(Throttle::DEFAULT, Throttle::of_requests), job_name)
}
