//! Connecting the ranks in a tree of TCP connections, with rank 0 at the root.
//!
//! A rank with children listens only until they have come, and only on loopback if they are all on
//! its host. It publishes a card with its addresses and two random words. It greets whoever connects
//! with the first, so that a child never gives the second, its password, to the wrong listener.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::service::Service;
use super::sockets;

const FAN_OUT: u32 = 32;
/// Keeps a card within the shortest value that launchers accept.
const MOST_ADDRESSES: usize = 16;
/// Every address gets a short try before any gets a long one.
const CONNECT_LIMITS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const ARRIVAL_LIMIT: Duration = Duration::from_secs(60);
const HOST_KEY: &str = "gasnet.host";
const CARD_KEY: &str = "gasnet.card";

/// A connection to the parent, whose rank is lower, or to a child.
pub struct Link {
    pub rank: u32,
    pub stream: TcpStream,
}

fn children(rank: u32, size: u32) -> Range<u32> {
    let first = rank.saturating_mul(FAN_OUT).saturating_add(1);
    first.min(size)..first.saturating_add(FAN_OUT).min(size)
}

#[derive(Debug, PartialEq)]
struct Card {
    greeting: u128,
    password: u128,
    port: u16,
    addresses: Vec<IpAddr>,
}

impl Card {
    fn write(&self) -> String {
        let addresses: String = self.addresses.iter().map(|address| format!(",{address}")).collect();
        format!("{},{},{}{addresses}", self.greeting, self.password, self.port)
    }

    fn read(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        Some(Self {
            greeting: fields.next()?.parse().ok()?,
            password: fields.next()?.parse().ok()?,
            port: fields.next()?.parse().ok()?,
            addresses: fields.map(|field| field.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

fn take<const LENGTH: usize>(mut source: impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    source.read_exact(&mut bytes).map(|()| bytes)
}

/// Equal for processes that share a loopback interface.
fn host_identity() -> io::Result<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    Ok(format!("{}.{}", boot.trim(), fs::metadata("/proc/self/ns/net")?.ino()))
}

/// The addresses at which another host might reach this one.
fn own_addresses() -> io::Result<Vec<IpAddr>> {
    let mut interfaces = if_addrs::get_if_addrs()?;
    interfaces.retain(|interface| !interface.is_loopback() && !interface.is_link_local());
    interfaces.sort_by_key(|interface| interface.ip().is_ipv6());
    Ok(interfaces.iter().map(if_addrs::Interface::ip).collect())
}

/// Orders another host's addresses by their likeness to ours. One that we have too, as on a
/// container bridge, would lead back here.
fn worth_trying(theirs: &[IpAddr], ours: &[IpAddr]) -> Vec<IpAddr> {
    let bits = |address: &IpAddr| match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    };
    let mut addresses: Vec<_> = theirs.iter().copied().filter(|address| !ours.contains(address)).collect();
    addresses.sort_by_key(|address| ours.iter().map(|own| bits(own) ^ bits(address)).min());
    addresses
}

fn listen(for_other_hosts: bool) -> io::Result<(TcpListener, Card)> {
    let (listener, mut addresses) = if for_other_hosts {
        let both_families = TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0));
        (both_families.or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)))?, own_addresses()?)
    } else {
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, Vec::new())
    };
    addresses.truncate(MOST_ADDRESSES);
    let random = || io::Result::Ok(u128::from(getrandom::u64()?) << 64 | u128::from(getrandom::u64()?));
    let card =
        Card { greeting: random()?, password: random()?, port: listener.local_addr()?.port(), addresses };
    Ok((listener, card))
}

fn admit(listener: &TcpListener, card: &Card) -> io::Result<Link> {
    let (mut stream, _) = listener.accept()?;
    stream.set_read_timeout(Some(HANDSHAKE_LIMIT))?;
    stream.write_all(&card.greeting.to_le_bytes())?;
    if u128::from_le_bytes(take(&stream)?) != card.password {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(Link { rank: u32::from_le_bytes(take(&stream)?), stream })
}

fn await_children(listener: &TcpListener, card: &Card, children: Range<u32>) -> Result<Vec<Link>, String> {
    let deadline = Instant::now() + ARRIVAL_LIMIT;
    let mut missing: Vec<_> = children.collect();
    let mut links = Vec::new();
    while let Some(first_missing) = missing.first() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return Err(format!(
                "rank {first_missing} did not connect to port {} in {ARRIVAL_LIMIT:?}",
                card.port
            ));
        };
        // Whoever fails the handshake is not one of ours, and is no reason to stop.
        if sockets::readable(&[listener.as_fd()], left)[0]
            && let Ok(link) = admit(listener, card)
            && missing.contains(&link.rank)
        {
            missing.retain(|rank| *rank != link.rank);
            links.push(link);
        }
    }
    Ok(links)
}

fn dial(address: SocketAddr, limit: Duration, card: &Card, rank: u32) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&address, limit)?;
    stream.set_read_timeout(Some(ARRIVAL_LIMIT))?;
    if u128::from_le_bytes(take(&stream)?) != card.greeting {
        return Err(io::Error::other("something else listens there"));
    }
    stream.write_all(&[&card.password.to_le_bytes()[..], &rank.to_le_bytes()].concat())?;
    Ok(stream)
}

fn reach_parent(service: &mut dyn Service, host: &str) -> Result<Link, String> {
    let rank = service.rank();
    let parent = (rank - 1) / FAN_OUT;
    let card = Card::read(&service.fetch(CARD_KEY, parent)?).ok_or("the launcher garbled an address")?;
    let addresses = if service.fetch(HOST_KEY, parent)? == host {
        vec![Ipv4Addr::LOCALHOST.into()]
    } else {
        worth_trying(&card.addresses, &own_addresses().unwrap_or_default())
    };
    let mut failures = vec!["its host has no address that this one lacks".to_owned()];
    for limit in CONNECT_LIMITS.into_iter().filter(|_| !addresses.is_empty()) {
        failures.clear();
        for address in addresses.iter().map(|address| SocketAddr::new(*address, card.port)) {
            match dial(address, limit, &card, rank) {
                Ok(stream) => return Ok(Link { rank: parent, stream }),
                Err(error) => failures.push(format!("{address}: {error}")),
            }
        }
    }
    Err(format!("rank {rank} cannot reach rank {parent} by TCP: {}", failures.join("; ")))
}

/// Collective. The links break when the host at their other end is silent for `silence_limit`.
pub fn connect(service: &mut dyn Service, silence_limit: Duration) -> Result<Vec<Link>, String> {
    let cannot = |error: io::Error| format!("cannot set up the job's control connections: {error}");
    let children = children(service.rank(), service.size());
    let host = host_identity().map_err(cannot)?;
    service.publish(HOST_KEY, &host)?;
    let mut for_other_hosts = false;
    for child in children.clone() {
        for_other_hosts |= service.fetch(HOST_KEY, child)? != host;
    }
    let door = (!children.is_empty()).then(|| listen(for_other_hosts)).transpose().map_err(cannot)?;
    service.publish(CARD_KEY, &door.as_ref().map_or("none".to_owned(), |(_, card)| card.write()))?;

    let mut links = Vec::new();
    if service.rank() != 0 {
        links.push(reach_parent(service, &host)?);
    }
    if let Some((listener, card)) = door {
        links.extend(await_children(&listener, &card, children)?);
    }
    for Link { stream, .. } in &links {
        stream.set_read_timeout(None).and_then(|()| stream.set_nodelay(true)).map_err(cannot)?;
        sockets::break_after_silence(stream, silence_limit).map_err(cannot)?;
    }
    Ok(links)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(list: &str) -> Vec<IpAddr> {
        list.split(' ').map(|address| address.parse().unwrap()).collect()
    }

    #[test]
    fn every_rank_but_the_root_is_the_child_of_its_parent() {
        for size in [1, 2, 33, 34, 2000] {
            let pairs = (0..size).flat_map(|parent| children(parent, size).map(move |child| (child, parent)));
            assert!(pairs.eq((1..size).map(|child| (child, (child - 1) / FAN_OUT))));
        }
    }

    #[test]
    fn a_shared_subnet_comes_first_and_a_shared_address_never() {
        let order =
            worth_trying(&addresses("172.17.0.1 10.9.0.1 10.1.0.1"), &addresses("10.1.0.2 172.17.0.1"));
        assert_eq!(order, addresses("10.1.0.1 10.9.0.1"));
    }

    #[test]
    fn only_the_password_is_admitted() {
        let (listener, card) = listen(false).unwrap();
        let address = listener.local_addr().unwrap();
        let copy = Card::read(&card.write()).unwrap();
        let callers = std::thread::spawn(move || {
            let wrong = Card { password: !copy.password, addresses: Vec::new(), ..copy };
            [(wrong, 1), (copy, 2)].map(|(card, rank)| dial(address, HANDSHAKE_LIMIT, &card, rank).unwrap())
        });
        assert!(admit(&listener, &card).is_err());
        assert_eq!(admit(&listener, &card).unwrap().rank, 2);
        callers.join().unwrap();
    }
}
