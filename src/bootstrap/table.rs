//! A list of byte strings in one block, which is read where it lies.

/// A count, where each entry ends, and from the next multiple of 8 bytes on, the entries.
#[derive(Clone, Copy)]
pub struct Table {
    ends: &'static [u32],
    entries: &'static [u8],
}

impl Table {
    pub fn write(entries: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut header = vec![entries.len() as u32];
        let mut end = 0;
        for entry in entries {
            end += entry.as_ref().len();
            header.push(end.try_into().expect("start-up data is far below 4 GB"));
        }
        header.resize(header.len().next_multiple_of(2), 0);
        let mut bytes = bytemuck::cast_slice(&header).to_vec();
        entries.iter().for_each(|entry| bytes.extend_from_slice(entry.as_ref()));
        bytes
    }

    /// `bytes` came from [`Self::write`], and start at a multiple of 8.
    pub fn read(bytes: &'static [u8]) -> Self {
        let count = bytemuck::pod_read_unaligned::<u32>(&bytes[..4]) as usize;
        let (header, entries) = bytes.split_at((4 + 4 * count).next_multiple_of(8));
        Self { ends: &bytemuck::cast_slice(header)[1..=count], entries }
    }

    pub fn count(self) -> u32 {
        self.ends.len() as u32
    }

    /// An entry is as aligned as the lengths of those before it allow.
    pub fn get(self, index: u32) -> &'static [u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.entries[start as usize..self.ends[index as usize] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::memory;

    #[test]
    fn entries_of_any_length_come_back() {
        for entries in [&["one"][..], &["", "two"], &["a", "", "longer than a word"]] {
            let table = Table::read(memory::keep(&Table::write(entries)).unwrap());
            assert!((0..).zip(entries).all(|(index, entry)| table.get(index) == entry.as_bytes()));
        }
    }
}
