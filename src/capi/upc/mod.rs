//! The UPC runtime, as translated programs and C programs call it.
//!
//! The pointer types are left for `bupc_runtime.h` to define: pointers-to-shared in UPC, integers in C.

pub mod access;
pub mod collectives;
pub mod heap;
pub mod io;
pub mod noncontiguous;
pub mod semaphores;
pub mod start;
pub mod tracing;

use crate::upc::Shared as gasneti_upc_domain_ptr_t;
use crate::upc::Shared as gasneti_upc_lock_ptr_t;
use crate::upc::Shared as gasneti_upc_source_t;
use crate::upc::Shared as upcr_pshared_ptr_t;
use crate::upc::Shared as upcr_shared_ptr_t;
