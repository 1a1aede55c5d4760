//! Launch commands that the user has written with placeholders, such as `mpirun -np %N %C`.

use std::ffi::OsStr;
use std::process::Command;

use gasnet_job::settings::{setting, with_any_prefix};

use crate::handover;
use crate::hosts::{self, Form};
use crate::options::{Launch, RESUME};

/// Replaces each `%X` for which `meaning` has a text. The rest stay, as srun's `%j` must.
fn fill(template: &str, meaning: impl Fn(char) -> Result<Option<String>, String>) -> Result<String, String> {
    let (mut filled, mut letters) = (String::new(), template.chars());
    while let Some(letter) = letters.next() {
        match (letter == '%').then(|| letters.next()).flatten() {
            None | Some('%') => filled.push(letter),
            Some(name) => filled += &meaning(name)?.unwrap_or_else(|| format!("%{name}")),
        }
    }
    Ok(filled)
}

/// One word for a shell, whatever it holds.
pub fn quote(word: impl AsRef<OsStr>) -> Result<String, String> {
    let word = word.as_ref();
    let quoted = word.to_str().and_then(|text| shlex::try_quote(text).ok());
    quoted.map(String::from).ok_or_else(|| format!("{word:?} cannot go into a command, as it is not UTF-8"))
}

pub fn split(variable: &str, text: &str) -> Result<Vec<String>, String> {
    shlex::split(text).ok_or_else(|| format!("{variable} has an unclosed quote"))
}

fn folder() -> Result<String, String> {
    quote(std::env::current_dir().map_err(|error| format!("cannot find the working directory: {error}"))?)
}

/// The command in `MPIRUN_CMD` or `PMIRUN_CMD`.
pub fn mpirun(variable: &str, launch: &Launch) -> Result<Command, String> {
    let template = setting(variable).unwrap_or_default();
    let has = |names: &[&str]| names.iter().any(|name| template.contains(name));
    if !has(&["%C", "%P"]) || (launch.command.len() > 1 && !has(&["%C", "%A", "%Q"])) {
        return Err(format!(
            "{variable}='{template}' needs %C, or %P and %A, for the program and its arguments"
        ));
    }
    let words: Vec<_> = launch.command.iter().map(|word| handover::encode(word)).collect();
    let variables = handover::encode_variables(launch).join(" ");
    let program = format!("{} {RESUME} {variables} {}", quote(crate::own_path()?)?, words[0]);
    let arguments = words[1..].join(" ");
    let filled = fill(&template, |name| {
        Ok(Some(match name {
            'N' => launch.ranks.to_string(),
            'M' => launch.hosts.unwrap_or(launch.ranks).to_string(),
            'P' => program.clone(),
            'A' | 'Q' => arguments.clone(),
            'C' => format!("{program} {arguments}"),
            'D' => folder()?,
            'V' => if launch.verbose { "-v" } else { "" }.to_owned(),
            'H' => {
                let file = setting("GASNET_NODEFILE").or_else(|| setting("PBS_NODEFILE"));
                quote(file.ok_or_else(|| format!("{variable} has %H, but GASNET_NODEFILE is not set"))?)?
            }
            _ => return Ok(None),
        }))
    })?;
    let words = split(variable, &filled)?;
    let (launcher, words) = words.split_first().ok_or_else(|| format!("{variable} is only a comment"))?;
    let mut command = Command::new(launcher);
    command.args(words);
    // srun offers its tasks no way to meet unless it is asked to.
    if setting("SLURM_MPI_TYPE").is_none() && variable == "PMIRUN_CMD" && launcher.ends_with("srun") {
        command.env("SLURM_MPI_TYPE", "pmi2");
    }
    Ok(command)
}

/// The shell command in `GASNET_CSPAWN_CMD`, which is to run `worker` once for each rank.
pub fn custom(launch: &Launch, worker: &str) -> Result<String, String> {
    let (variable, template) = with_any_prefix("CSPAWN_CMD")
        .ok_or("the spawner is C, which needs a command such as 'srun -n %N %C' in GASNET_CSPAWN_CMD")?;
    if !template.contains("%C") {
        return Err(format!("{variable}='{template}' needs %C, for the command that each rank is to run"));
    }
    fill(&template, |name| {
        Ok(Some(match name {
            'N' => launch.ranks.to_string(),
            'C' => worker.to_owned(),
            'D' => folder()?,
            'P' => quote(&launch.command[0])?,
            'M' => {
                let servers = with_any_prefix("CSPAWN_SERVERS")
                    .ok_or_else(|| format!("{variable} has %M, but GASNET_CSPAWN_SERVERS is not set"))?;
                let separator = if servers.1.contains(char::is_whitespace) { " " } else { "," };
                let list = hosts::load(servers, Form::Inline)?;
                let too_few =
                    || format!("{} needs an entry for each of the {} ranks", list.source, launch.ranks);
                let used = list.entries.get(..launch.ranks as usize).ok_or_else(too_few)?;
                used.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(separator)
            }
            _ => return Ok(None),
        }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_placeholders_are_filled_and_only_once() {
        let filled = fill("-n%N -o %j.out 100%% %%N %", |name| Ok((name == 'N').then(|| "%N4".to_owned())));
        assert_eq!(filled.unwrap(), "-n%N4 -o %j.out 100% %N %");
    }
}
