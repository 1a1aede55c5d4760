//! The one table behind the Active Message calls that come in a version for each argument count.
//! The build compiles the Rust text, and `headergen` derives the C prototypes from the same text.

use std::fmt::Write;

const MAX_ARGS: usize = 16;

/// One call, such as `gex_AM_RequestShort`, before its argument count is appended.
struct Family {
    name: String,
    suffix: &'static str,
    parameters: Vec<&'static str>,
    returns: &'static str,
    /// The function in `capi::am` that receives the parameters and the arguments as a slice.
    callee: String,
}

fn families() -> Vec<Family> {
    const HANDLER: &str = "handler: gex_AM_Index_t";
    const TOKEN: &str = "token: gex_Token_t";
    const SOURCE: &str = "source_addr: *const c_void";
    const NBYTES: &str = "nbytes: usize";
    const DEST: &str = "dest_addr: *mut c_void";
    const FLAGS: &str = "flags: gex_Flags_t";
    const SRC_DESC: &str = "sd: gex_AM_SrcDesc_t";
    const STATUS: &str = " -> c_int";

    let classes: [(&str, &[&str], &str); 2] =
        [("Request", &["tm: gex_TM_t", "rank: gex_Rank_t"], "node: gex_Rank_t"), ("Reply", &[TOKEN], TOKEN)];
    let categories: [(&str, &[&str]); 3] =
        [("Short", &[]), ("Medium", &[SOURCE, NBYTES]), ("Long", &[SOURCE, NBYTES, DEST])];

    let mut table = Vec::new();
    let mut add = |name: String, suffix, parameters: &[&[&'static str]], returns, callee: String| {
        let (parameters, callee) = (parameters.concat(), callee.to_lowercase());
        table.push(Family { name, suffix, parameters, returns, callee });
    };
    for (class, peer, legacy_peer) in classes {
        for (category, payload) in categories {
            let stem = format!("{class}{category}");
            let callee = format!("{class}_{category}");
            let completion: &[&str] = if payload.is_empty() { &[] } else { &["lc_opt: *mut gex_Event_t"] };
            let modern = [peer, &[HANDLER], payload, completion, &[FLAGS]];
            add(format!("gex_AM_{stem}"), "", &modern, STATUS, callee.clone());

            let legacy: [&[&str]; 2] = [&[legacy_peer, HANDLER], payload];
            add(format!("gasnet_AM{stem}"), "", &legacy, STATUS, format!("legacy_{callee}"));
            if stem == "RequestLong" {
                add(format!("gasnet_AM{stem}Async"), "", &legacy, STATUS, format!("legacy_{callee}"));
            }

            if let Some(length_and_dest) = payload.get(1..) {
                let (name, head) = (format!("gex_AM_Commit{stem}"), &[SRC_DESC, HANDLER]);
                add(name.clone(), "", &[head, length_and_dest], "", format!("commit_{category}"));
                add(
                    name,
                    "_v2",
                    &[head, length_and_dest, &[FLAGS]],
                    STATUS,
                    format!("try_commit_{category}"),
                );
            }
        }
    }
    table
}

/// Every family at every argument count, as exported Rust functions.
pub fn rust_source() -> String {
    let mut text = String::new();
    for Family { name, suffix, parameters, returns, callee } in families() {
        let passed: Vec<_> = parameters.iter().filter_map(|parameter| parameter.split(':').next()).collect();
        let (parameters, passed) = (parameters.join(", "), passed.join(", "));
        for count in 0..=MAX_ARGS {
            let args: Vec<_> = (0..count).map(|index| format!("a{index}")).collect();
            let declared: Vec<_> = args.iter().map(|arg| format!(", {arg}: gex_AM_Arg_t")).collect();
            let (declared, args) = (declared.concat(), args.join(", "));
            writeln!(
                text,
                "#[unsafe(no_mangle)]
pub unsafe extern \"C\" fn {name}{count}{suffix}({parameters}{declared}){returns} {{
    // SAFETY: the caller's promises are passed on unchanged.
    unsafe {{ {callee}({passed}, &[{args}]) }}
}}"
            )
            .expect("a String accepts any text");
        }
    }
    text
}
