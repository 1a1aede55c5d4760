//! The memory limit that control groups put on this process.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The tightest limit of the process's group and its ancestors, with the file that states it.
pub fn memory_limit() -> Option<(u64, PathBuf)> {
    let read = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).ok();
    tightest(&read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
}

/// Equal for processes under one kernel that one group limits, wherever each has it mounted.
pub fn memory_group() -> Option<u64> {
    let (_, file) = memory_limit()?;
    Some(fs::metadata(file.parent()?).ok()?.ino())
}

fn tightest(memberships: &str, mounts: &str) -> Option<(u64, PathBuf)> {
    let files = mounts.lines().filter_map(|mount| limit_files(memberships, mount)).flatten();
    // "max", which is no limit, does not parse.
    files.filter_map(|file| Some((fs::read_to_string(&file).ok()?.trim().parse().ok()?, file))).min()
}

/// The files that may limit this process, if `mount` (a line of `mountinfo`) has the controller.
fn limit_files(memberships: &str, mount: &str) -> Option<Vec<PathBuf>> {
    let (place, file_system) = mount.split_once(" - ")?;
    let mut place = place.split(' ').skip(3);
    let (root, mount_point) = (place.next()?, Path::new(place.next()?));
    let (controller, file) = match file_system.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => ("", "memory.max"),
        ["cgroup", _, options] if lists(options, "memory") => ("memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let group = memberships.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers, controller).then_some(Path::new(group))
    })?;
    // A container often has only its own part of the tree mounted.
    let visible = group.strip_prefix(root).ok()?;
    Some(visible.ancestors().map(|folder| mount_point.join(folder).join(file)).collect())
}

fn lists(list: &str, wanted: &str) -> bool {
    list.split(',').any(|item| item == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(name: &str, files: &[(&str, &str)]) -> PathBuf {
        let top = std::env::temp_dir().join(format!("gasnet-{name}-{}", std::process::id()));
        for (file, text) in files {
            fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            fs::write(top.join(file), text).unwrap();
        }
        top
    }

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let files =
            [("job/memory.max", "4096\n"), ("job/step/memory.max", "max\n"), ("other/memory.max", "1\n")];
        let top = tree("cgroup2", &files);
        let mounts =
            format!("1 0 0:1 / /proc rw - proc proc rw\n2 0 0:2 / {} rw - cgroup2 none rw", top.display());
        assert_eq!(tightest("0::/job/step\n", &mounts), Some((4096, top.join("job/memory.max"))));
        assert_eq!(tightest("0::/\n", &mounts), None);
        fs::remove_dir_all(top).unwrap();
    }

    #[test]
    fn version_1_is_found_from_inside_a_container() {
        let top = tree("cgroup1", &[("memory.limit_in_bytes", "8192\n")]);
        let mounts =
            format!("2 0 0:2 /docker/1f {} ro shared:9 - cgroup cgroup rw,cpu,memory", top.display());
        let found = tightest("5:pids:/elsewhere\n4:cpu,memory:/docker/1f\n0::/\n", &mounts);
        assert_eq!(found, Some((8192, top.join("memory.limit_in_bytes"))));
        fs::remove_dir_all(top).unwrap();
    }
}
