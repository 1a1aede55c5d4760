//! libfabric's verbs provider, on Soft-RoCE in an emulated machine. Run it with `make test-rdma`.
//!
//! Every job costs seconds there, so each test is the shortest that shows its point, and none is timed.

mod choice;
mod conformance;
mod machine;
mod memory;
