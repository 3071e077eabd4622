//! Writes the files of a new mission. Callers check every path first, so a refusal leaves the folder unchanged.

use std::fs;
use std::path::Path;

use anyhow::Result;
use evaluation::control::error::usage;
use missions::git::Repo;

/// A path relative to the mission's folder, and the file's contents.
pub type NewFile<'a> = (&'a str, &'a [u8]);

/// Fails if `folder` already has one of these files, or a subfolder that would hold one.
pub fn refuse_clashes(folder: &Path, files: &[NewFile<'_>]) -> Result<()> {
    let first_names = files.iter().filter_map(|(path, _)| path.split('/').next());
    let taken = first_names.map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok());
    taken.map_or(Ok(()), |path| Err(clash(&path)))
}

/// Returns the `files` that still have to be written. Fails if a file exists with other contents, unless its name and
/// contents equal `replaceable`.
pub fn missing<'a>(folder: &Path, files: &[NewFile<'a>], replaceable: NewFile<'_>) -> Result<Vec<NewFile<'a>>> {
    let mut missing = Vec::new();
    for &(name, contents) in files {
        let path = folder.join(name);
        let found = path.symlink_metadata().ok().map(|_| fs::read(&path).unwrap_or_default());
        match found.as_deref() {
            Some(found) if found == contents => {}
            Some(found) if (name, found) != replaceable => return Err(clash(&path)),
            _ => missing.push((name, contents)),
        }
    }
    Ok(missing)
}

fn clash(path: &Path) -> anyhow::Error {
    usage!("{} exists, and init overwrites nothing; name another folder: `wasmeval init DIR`", path.display())
}

pub fn write(folder: &Path, files: &[NewFile<'_>]) -> Result<()> {
    files.iter().try_for_each(|(name, contents)| {
        let path = folder.join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents));
        written.map_err(|error| usage!("cannot create {}: {error}; name another folder", path.display()))
    })
}

/// Removes the files that [`write`] wrote, except for those that have been edited since.
pub fn remove(folder: &Path, files: &[NewFile<'_>]) {
    for (name, _) in files.iter().filter(|(name, contents)| fs::read(folder.join(name)).is_ok_and(|it| it == *contents))
    {
        let _ = fs::remove_file(folder.join(name));
    }
}

/// Creates a repository and commits the files, unless `folder` is in one already. Returns whether it created one.
pub fn commit_if_outside_git(folder: &Path, files: &[NewFile<'_>]) -> Result<bool> {
    let is_outside = Repo::discover(folder)?.is_none();
    if is_outside {
        Repo::create(folder)?.commit_first_files(files, "Start a mission\n")?;
    }
    Ok(is_outside)
}
