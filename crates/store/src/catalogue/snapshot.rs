//! Listings as bytes. The file is neither synced nor swapped in: its checksum tells if it is whole.

use std::hash::{DefaultHasher, Hasher};

use jiff::Timestamp;
use peacrab_core::{Listing, SessionKey};

use super::Stamp;

pub fn encode(stamp: Stamp, listings: &[Listing]) -> Vec<u8> {
    let mut bytes = Vec::from(stamp.to_le_bytes());
    for Listing { key, end, updated } in listings {
        bytes.extend(updated.as_second().to_le_bytes());
        bytes.extend(updated.subsec_nanosecond().to_le_bytes());
        bytes.extend(end.to_le_bytes());
        bytes.push(key.name().len().try_into().expect("a key's name is short"));
        bytes.extend(key.name().as_bytes());
    }
    bytes.extend(checksum(&bytes));
    bytes
}

pub fn decode(bytes: &[u8], agent: &str) -> Option<(Stamp, Vec<Listing>)> {
    let (mut rest, _) = bytes.split_last_chunk().filter(|(rest, sum)| checksum(rest) == **sum)?;
    let (stamp, mut listings) = (Stamp::from_le_bytes(take(&mut rest)?), Vec::new());
    while !rest.is_empty() {
        let (second, nanosecond) =
            (i64::from_le_bytes(take(&mut rest)?), i32::from_le_bytes(take(&mut rest)?));
        let (end, [length]) = (u64::from_le_bytes(take(&mut rest)?), take(&mut rest)?);
        let key = SessionKey::new(agent, str::from_utf8(rest.split_off(..usize::from(length))?).ok()?);
        listings.push(Listing { key, end, updated: Timestamp::new(second, nanosecond).ok()? });
    }
    Some((stamp, listings))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// If a later compiler hashes otherwise, the list is only made again.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish().to_le_bytes()
}
