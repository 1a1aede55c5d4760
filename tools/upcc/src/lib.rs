//! The UPC compiler driver, its translator, and the launcher's front end.

pub mod compile;
mod defaults;
mod image;
mod implied;
pub mod launch;
mod link;
mod options;
mod translate;
mod words;
