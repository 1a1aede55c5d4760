//! Barriers and collectives.

use super::constants::{gex_Event_t, gex_Flags_t};
use super::handles::gex_TM_t;

/// Starts a barrier over the team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gex_Coll_BarrierNB(_tm: gex_TM_t, _flags: gex_Flags_t) -> gex_Event_t {
    crate::bootstrap::barrier(&mut || {
        crate::am::poll();
    });
    std::ptr::null_mut()
}
