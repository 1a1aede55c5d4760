//! Making and unmaking teams.
