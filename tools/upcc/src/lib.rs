//! The UPC compiler driver, its translator, and the launcher's front end.

pub mod compile;
pub mod launch;
mod options;
mod translate;
mod words;
