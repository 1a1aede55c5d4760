//! Vector, indexed and strided transfers.
