//! Spreading a host's ranks over its adapters.

use std::net::IpAddr;

use super::hardware::Adapter;
use super::library::Offer;

/// The subnet of one of this host's addresses, as its bits.
fn subnet(address: IpAddr, interfaces: &[if_addrs::Interface]) -> Option<u128> {
    Some(match &interfaces.iter().find(|interface| interface.ip() == address)?.addr {
        if_addrs::IfAddr::V4(it) => (it.ip & it.netmask).to_bits().into(),
        if_addrs::IfAddr::V6(it) => (it.ip & it.netmask).to_bits(),
    })
}

/// The first of one provider's `offers`, and the other adapters that are like it and on its network.
/// A rank on any of these can reach a rank on any other, which is not so between separate rails.
/// Providers that pick an adapter by themselves get none.
pub fn interchangeable<'a>(offers: &'a [Offer], adapters: &'a [Adapter]) -> Vec<(&'a Offer, &'a Adapter)> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let with_adapter = |offer: &'a Offer| {
        let drives = |it: &&Adapter| it.provider == offer.provider && it.is_called(&offer.device);
        Some((offer, adapters.iter().find(drives).filter(|_| offer.provider != "psm2")?))
    };
    let network = |(offer, adapter): (&'a Offer, &'a Adapter)| {
        let subnet = offer.address.map(|address| subnet(address, &interfaces));
        (&offer.fabric, subnet, &adapter.link_layer, adapter.speed)
    };
    let Some(first) = offers.first().and_then(with_adapter) else { return Vec::new() };
    let mut group: Vec<_> =
        offers.iter().filter_map(with_adapter).filter(|it| network(*it) == network(first)).collect();
    group.sort_by_key(|(_, adapter)| &adapter.name);
    group.dedup_by_key(|(_, adapter)| &adapter.name);
    group
}

/// The adapter of the last of `ranks`, if each in turn takes the least used of those nearest to it.
/// A rank is given as the NUMA nodes that it may run on, and an adapter as the one that it is in.
pub fn assign(
    ranks: &[Vec<u32>],
    adapters: &[Option<u32>],
    distance: impl Fn(u32, u32) -> Option<u32>,
) -> usize {
    let (mut users, mut choice) = (vec![0; adapters.len()], 0);
    for nodes in ranks {
        let remoteness = |adapter: usize| {
            nodes.iter().filter_map(|&node| distance(node, adapters[adapter]?)).min().unwrap_or(u32::MAX)
        };
        choice =
            (0..adapters.len()).min_by_key(|&adapter| (remoteness(adapter), users[adapter])).unwrap_or(0);
        users[choice] += 1;
    }
    choice
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes 0 and 1 are one socket, and 2 and 3 another.
    fn choices(ranks: &[&[u32]], adapters: &[Option<u32>]) -> Vec<usize> {
        let ranks: Vec<_> = ranks.iter().map(|nodes| nodes.to_vec()).collect();
        let distance = |from, to| {
            Some(if from == to {
                10
            } else if from / 2 == to / 2 {
                12
            } else {
                32
            })
        };
        (1..=ranks.len()).map(|count| assign(&ranks[..count], adapters, distance)).collect()
    }

    #[test]
    fn bound_ranks_take_the_nearest_adapter() {
        assert_eq!(choices(&[&[0], &[1], &[2], &[3]], &[Some(2), Some(1), Some(3), Some(0)]), [3, 1, 0, 2]);
        assert_eq!(choices(&[&[0], &[1], &[2], &[3]], &[Some(3), Some(0)]), [1, 1, 0, 0]);
    }

    #[test]
    fn adapters_that_are_equally_near_are_shared_evenly() {
        let two_in_each_socket = [Some(0), Some(0), Some(2), Some(2)];
        assert_eq!(choices(&[&[0], &[2], &[1], &[3]], &two_in_each_socket), [0, 2, 1, 3]);
        assert_eq!(choices(&[&[0, 1, 2, 3][..]; 5], &two_in_each_socket), [0, 1, 2, 3, 0]);
        assert_eq!(choices(&[&[][..]; 3], &[None, None]), [0, 1, 0]);
    }
}
