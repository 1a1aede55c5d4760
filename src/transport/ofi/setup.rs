//! Start-up: the ranks agree on a provider, each takes an adapter, and they learn each other's addresses.

use std::path::Path;

use gasnet_job::signals::keeping_handlers;
use once_cell::sync::OnceCell;

use super::census::Census;
use super::endpoint::Endpoint;
use super::library::Offer;
use super::locked_memory::Budget;
use super::provider::{self, Survey, Wishes};
use super::{hardware, named_device, spread, variables};
use crate::bootstrap::{Digest, SLEEP, Table};
use crate::config::settings::network::{OFI_LIST_DEVICES, OFI_LIST_DEVICES_NODES, OFI_STRICT, QUIET};
use crate::segment::limit::Limit;
use crate::sys::cpu_layout::{self, CpuLayout};
use crate::sys::host;
use crate::transport::fabric::Fabric;
use crate::{bootstrap, error, topology};

const SYSFS: &str = "/sys";

/// What this rank ended up with.
pub struct Chosen {
    pub provider: String,
    pub device: String,
    /// libfabric's.
    pub version: String,
    /// What kept this rank from a faster provider, and how to mend it.
    pub complaint: Option<String>,
    /// What `ulimit -l` leaves for segments, if it bounds them.
    pub lockable: Option<Limit>,
}

static CHOSEN: OnceCell<Chosen> = OnceCell::new();

pub fn chosen() -> Option<&'static Chosen> {
    CHOSEN.get()
}

struct Negotiation {
    wishes: Wishes,
    survey: Survey,
    census: Census,
    /// Each provider that would not open on this rank, with the reason.
    own_failures: Vec<(String, String)>,
}

/// Collective over the job. Offers `adopt` each provider that all ranks have, best first, until it
/// succeeds on every rank.
pub fn connect<T>(
    spans_hosts: bool,
    job_name: u64,
    adopt: &dyn Fn(Box<dyn Fabric>) -> Result<T, String>,
) -> Result<T, String> {
    let topology = topology::get();
    let budget = Budget::new(topology.size - topology.neighbourhood.members.len() as u32);
    let wishes =
        Wishes::read(spans_hosts, named_device::of_this_rank()?, hardware::adapters(Path::new(SYSFS)));
    variables::prepare(topology.size, job_name, &wishes.adapters, budget);
    let explain = |reasons: String| format!("no network provider works: {reasons}");
    let mut negotiation = Negotiation::open(wishes, budget).map_err(explain)?;

    let mut failures = Vec::new();
    for provider in negotiation.census.lists[0].providers.clone() {
        match negotiation.try_provider(&provider, adopt) {
            Ok((adopted, device, complaint)) => {
                let (version, lockable) = (negotiation.survey.version, budget.room(&provider));
                CHOSEN.get_or_init(|| Chosen { provider, device, version, complaint, lockable });
                return Ok(adopted);
            }
            Err(reason) => failures.push(format!("{provider}: {reason}")),
        }
    }
    Err(explain([failures, reasons(&negotiation.survey)].concat().join("; ")))
}

fn reasons(survey: &Survey) -> Vec<String> {
    let mut refusals: Vec<_> = survey.refusals.iter().collect();
    refusals.dedup_by_key(|it| (provider::core_of(&it.provider), &it.reason));
    let described = refusals.iter().map(|it| format!("{}: {}", it.provider, it.reason));
    described.chain(survey.last_word.clone()).collect()
}

impl Negotiation {
    fn open(wishes: Wishes, budget: Budget) -> Result<Self, String> {
        let survey = keeping_handlers(|| provider::survey(&wishes, budget))
            .and_then(|it| if it.usable.is_empty() { Err(reasons(&it).join("; ")) } else { Ok(it) });
        if *OFI_LIST_DEVICES.get() && OFI_LIST_DEVICES_NODES.get().contains(bootstrap::rank()) {
            error::report(format_args!("libfabric providers: {}", provider::describe()));
        }
        let introduce = |survey: &Survey| {
            let numa_nodes = match wishes.adapters.len() {
                0 | 1 => Vec::new(),
                _ => CpuLayout::under(Path::new(SYSFS)).nodes_of(&cpu_layout::allowed_cpus()),
            };
            Census::record(&numa_nodes, survey.usable.iter().map(|offers| &*offers[0].provider))
        };
        let census = agree(survey.as_ref().map(introduce).map_err(String::clone), &Census::digest)?;
        let census = Census::read(census, bootstrap::size());
        Ok(Self { wishes, survey: survey?, census, own_failures: Vec::new() })
    }

    fn offers(&self, provider: &str) -> Option<&Vec<Offer>> {
        self.survey.usable.iter().find(|offers| offers[0].provider == provider)
    }

    /// This rank's device among those of a provider that it has.
    fn offer(&self, provider: &str) -> &Offer {
        let offers = self.offers(provider).expect("every rank has the provider");
        let choices = spread::interchangeable(offers, &self.wishes.adapters);
        if choices.len() < 2 {
            return &offers[0];
        }
        let (host, layout) = (&topology::get().host, CpuLayout::under(Path::new(SYSFS)));
        let so_far = host.members[..=host.my_index as usize].iter();
        let ranks: Vec<_> = so_far.map(|&rank| self.census.numa_nodes(rank)).collect();
        let places: Vec<_> = choices.iter().map(|(_, adapter)| adapter.numa_node).collect();
        let distances = layout.distances();
        choices[spread::assign(&ranks, &places, |from, to| distances.get(&(from, to)).copied())].0
    }

    /// Succeeds on every rank or on none. With what was adopted come the device and the complaint.
    fn try_provider<T>(
        &mut self,
        provider: &str,
        adopt: &dyn Fn(Box<dyn Fabric>) -> Result<T, String>,
    ) -> Result<(T, String, Option<String>), String> {
        if let Some(rank) = self.census.first_without(provider) {
            return Err(format!("rank {rank} does not have it"));
        }
        let offer = self.offer(provider);
        let device = offer.device.clone();
        let open = || Endpoint::open(offer, bootstrap::size() as usize, *OFI_STRICT.get());
        let opened = keeping_handlers(open).and_then(|mut it| Ok((it.address()?, it)));
        let address = opened.as_ref().map(|(address, _)| address.clone());
        let addresses = Table::read(self.agree(provider, &device, address, &|all| Table::write(all))?);
        let (_, mut endpoint) = opened?;

        let adopted = endpoint.learn(addresses).and_then(|()| adopt(Box::new(endpoint)));
        let complaint = self.complaint(provider);
        let flag = adopted.as_ref().map(|_| vec![complaint.is_some().into()]);
        let complainers = self.agree(provider, &device, flag, &first_and_count)?;
        if let Some(complaint) = &complaint {
            warn_once(complaint, bytemuck::pod_read_unaligned(complainers));
        }
        Ok((adopted?, device, complaint))
    }

    fn agree(
        &mut self,
        provider: &str,
        device: &str,
        mine: Result<Vec<u8>, &String>,
        digest: Digest,
    ) -> Result<&'static [u8], String> {
        let mine = mine.map_err(|reason| format!("{reason} (device {device})"));
        self.own_failures.extend(mine.as_ref().err().map(|reason| (provider.to_owned(), reason.clone())));
        agree(mine, digest)
    }

    /// Why the job has `chosen` and not a faster provider, if this rank is a cause.
    fn complaint(&self, chosen: &str) -> Option<String> {
        let is_better =
            |name: &str| provider::is_fast(name) && self.wishes.merit(name) < self.wishes.merit(chosen);
        let failed = self.own_failures.iter().find(|(name, _)| provider::is_fast(name)).cloned();
        let refused = || {
            let refusal = self.survey.refusals.iter().find(|it| !it.is_wish && is_better(&it.provider))?;
            Some((refusal.provider.clone(), refusal.reason.clone()))
        };
        let lacked = || {
            let lists = self.census.lists.iter();
            let ahead = lists.flat_map(|list| list.providers.iter().take_while(|it| *it != chosen));
            let name =
                ahead.filter(|name| provider::is_fast(name)).find(|name| self.offers(name).is_none())?;
            let refusal =
                self.survey.refusals.iter().find(|it| it.provider == *name).map(|it| it.reason.clone());
            let reason = refusal.or_else(|| self.wishes.exclusion(name));
            Some((
                name.clone(),
                reason.unwrap_or("other ranks have an adapter for it, and here none is up".into()),
            ))
        };
        let (better, reason) = failed.or_else(refused).or_else(lacked)?;
        Some(format!("the job uses {chosen}, because the faster {better} cannot be used: {reason}"))
    }
}

/// Of the ranks whose flag is set.
fn first_and_count(flags: &[Vec<u8>]) -> Vec<u8> {
    let ranks: Vec<u32> = (0..).zip(flags).filter(|(_, flag)| **flag == [1]).map(|(rank, _)| rank).collect();
    bytemuck::bytes_of(&[ranks.first().copied().unwrap_or(0), ranks.len() as u32]).to_vec()
}

/// The first of the ranks that have a complaint speaks for all.
fn warn_once(complaint: &str, [first, count]: [u32; 2]) {
    if first == bootstrap::rank() && !QUIET.get() {
        let others = if count > 1 { format!(", the first of {count} such ranks") } else { String::new() };
        error::report(format_args!("warning (on {}{others}): {complaint}", host::name().to_string_lossy()));
    }
}

/// The digest of every rank's bytes, or the reason of the first that has failed.
fn agree(mine: Result<Vec<u8>, String>, digest: Digest) -> Result<&'static [u8], String> {
    bootstrap::agree_or_fail(SLEEP, mine, digest)
        .map_err(|(rank, reason)| format!("on rank {rank}, {reason}"))
}
