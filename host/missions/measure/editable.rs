//! Stops Python from importing the user's checkout when a command runs in a copy of the project.
//!
//! After `pip install -e .`, an environment imports from the checkout wherever a command runs. The command would then
//! measure the checkout's code instead of the copy's.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Returns the folders from which the user's Python environments import, as paths relative to `checkout`.
pub fn import_folders(checkout: &Path, working_dir: &Path, environment: &[(OsString, OsString)]) -> Vec<PathBuf> {
    let list = |name: &str| {
        environment
            .iter()
            .filter(|(key, _)| key == name)
            .flat_map(|(_, it)| std::env::split_paths(it))
            .collect::<Vec<_>>()
    };
    let mut prefixes: BTreeSet<_> = list("PATH").iter().filter_map(|bin| Some(bin.parent()?.to_owned())).collect();
    // pyenv puts only shims on the PATH, and keeps the real interpreters in `versions` beside the shims.
    prefixes.extend(prefixes.iter().flat_map(|prefix| entries(&prefix.join("versions"))).collect::<Vec<_>>());
    prefixes.extend(list("HOME").iter().map(|home| home.join(".local")));
    prefixes.extend([checkout, working_dir].iter().flat_map(|folder| [folder.join(".venv"), folder.join("venv")]));

    let mut folders = list("PYTHONPATH");
    let pythons =
        prefixes.iter().flat_map(|prefix| entries(&prefix.join("lib"))).filter(|it| name(it).starts_with("python"));
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    for file in sites.flat_map(|site| entries(&site)) {
        let text = || fs::read_to_string(&file).unwrap_or_default();
        if name(&file).ends_with(".pth") {
            folders.extend(text().lines().map(PathBuf::from));
        } else if name(&file).starts_with("__editable__") && name(&file).ends_with(".py") {
            // setuptools writes a module that maps each package's name to its folder, in quotes.
            let text = text();
            let mapping = text.lines().filter(|line| line.starts_with("MAPPING")).flat_map(|line| line.split('\''));
            folders.extend(mapping.filter_map(|package| Some(Path::new(package).parent()?.to_owned())));
        }
    }
    let real = folders.iter().filter(|folder| folder.is_absolute()).filter_map(|folder| folder.canonicalize().ok());
    let inside = real.filter_map(|folder| Some(folder.strip_prefix(checkout).ok()?.to_owned()));
    inside.collect::<BTreeSet<_>>().into_iter().collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
