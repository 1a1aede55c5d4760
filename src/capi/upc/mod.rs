//! The UPC runtime, as translated programs and C programs call it.
