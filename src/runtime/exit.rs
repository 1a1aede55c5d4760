//! Ending the job.

/// Called once, straight after `bootstrap::start`.
pub fn install() {}

pub fn exit(code: i32) -> ! {
    std::process::exit(code)
}
