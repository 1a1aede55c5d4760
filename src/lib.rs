//! GASNet's interfaces over shared memory and libfabric. `docs/architecture.md` is the map.
//!
//! The modules are listed in layer order: each imports only from those before it.

mod sys;

mod error;

mod config;

mod tools;

mod bootstrap;

mod segment;

mod transport;

mod runtime;

mod upc;

mod capi;
