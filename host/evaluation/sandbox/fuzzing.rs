//! The fuzz target for the virtual file system.

use super::system::{AccessMode, InodeKind, OpenRequest, VirtualSystem};
use super::{FuelMeter, InstanceSetup, Limits, RandomKey, UsageAccount};
use crate::control::cancel::Cancel;
use crate::files::tree::{Blob, Tree};

/// Runs each line of `bytes` as a file operation, which is chosen by the line's first letter. Panics if a read-only
/// file changes, or if any of the `/tmp` quota is not released at the end.
pub fn paths(bytes: &[u8]) {
    let account = UsageAccount::new(Limits::default(), &Cancel::default());
    let files = Tree::default().with_file("data/file", Blob::new("fixed"));
    let setup = InstanceSetup::new(&account, "guest", files, RandomKey { seed: 0, purpose: "", index: 0 });
    let mut system = VirtualSystem::new(setup, FuelMeter::new(account.clone(), 1));
    let reading =
        OpenRequest { access: AccessMode::READ, create: false, exclusive: false, truncate: false, folder: false };
    let writing =
        OpenRequest { access: AccessMode { write: true, ..AccessMode::READ }, create: true, truncate: true, ..reading };
    // Relative paths start from the descriptor that was opened last.
    let mut latest = VirtualSystem::ROOT;
    for line in String::from_utf8_lossy(bytes).lines() {
        let (operation, paths) = line.split_at(line.ceil_char_boundary(1));
        let (path, other) = paths.split_once(' ').unwrap_or((paths, ""));
        let _refused = match operation {
            "o" => system.open_at(latest, path, writing).map(|opened| latest = opened),
            "l" => system
                .open_at(latest, path, reading)
                .map(|opened| latest = opened)
                .and_then(|()| system.seek_entry(latest, 9)),
            "w" => system.write(latest, line.as_bytes(), path.parse().ok()),
            "c" if latest != VirtualSystem::ROOT => system.close(std::mem::replace(&mut latest, VirtualSystem::ROOT)),
            "d" => system.create_folder_at(latest, path),
            "u" => system.remove_at(latest, path, InodeKind::File),
            "r" => system.remove_at(latest, path, InodeKind::Folder),
            "m" => system.rename_at((latest, path), (VirtualSystem::ROOT, other)),
            _ => system.stat_at(latest, path).map(drop),
        };
    }
    let root = system
        .open_root()
        .and_then(|root| system.seek_entry(root, 9).and(system.open_file(root).map(|open| open.position)));
    assert_eq!(root, Ok(2), "the root holds data and tmp");
    let fixed = system.open_at(VirtualSystem::ROOT, "/data/file", reading).and_then(|file| system.read(file, 9, None));
    assert_eq!(fixed.as_deref(), Ok(&b"fixed"[..]));
    drop(system);
    assert!(account.take_tmp_space(64 << 20));
}
