//! Barriers and collectives.

use crate::team::Team;
use crate::topology::Call;

/// Registers this layer's system handlers. Start-up calls it before any message can arrive.
pub fn install() {}

/// Every member's contribution, in team order. The lengths may differ. It polls while it waits.
pub fn all_gather_bytes(_call: Call, _team: &'static Team, mine: &[u8]) -> Vec<Vec<u8>> {
    crate::bootstrap::all_gather(mine)
}
