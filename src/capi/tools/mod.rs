//! The functions behind `gasnet_tools.h`.
