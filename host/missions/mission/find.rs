//! Finds the mission that a command refers to, and works out the mission's name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use evaluation::control::error::usage;
use evaluation::files::folder::{self, Folder};

use super::root::MissionRoot;
use super::session::StoredSession;
use super::{SettingsSource, paths};
use crate::config::omc;
use crate::config::settings::{FILE, Settings};
use crate::git::Repo;
use crate::ledger::History;

const MAX_NAME: usize = 48;

/// Finds the mission with the name or folder `name`, or else the mission that contains `start`. Returns its root, its
/// folder relative to the root, and the agent's session if the settings come from a session.
pub fn locate(start: &Path, name: Option<&str>) -> Result<(MissionRoot, String, Option<StoredSession>)> {
    let start = canonical(start)?;
    let holds_mission = |folder: &Path| is_mission(|name| folder.join(name).exists());
    let as_folder = name.map(|name| start.join(name)).filter(|folder| holds_mission(folder));
    let (start, name) = match as_folder {
        Some(folder) => (folder.canonicalize()?, None),
        None => (start, name),
    };
    let repo = Repo::discover(&start)?;
    let inside = |folder: &&Path| repo.as_ref().is_none_or(|repo| folder.starts_with(&repo.root.path));
    let enclosing = start.ancestors().take_while(inside).find(|folder| holds_mission(folder));
    let Some(repo) = repo else {
        return match (enclosing, name) {
            (Some(folder), None) => Ok((MissionRoot::Folder(Folder::open(folder)?), String::new(), None)),
            (_, Some(name)) => Err(usage!("there is no {}; check the name", start.join(name).join(FILE).display())),
            (None, None) => Err(no_mission(&start)),
        };
    };
    let enclosing = enclosing.map(|folder| from_root(&repo, folder)).transpose()?;
    if let (Some(folder), None) = (&enclosing, name) {
        return Ok((MissionRoot::Repo(repo), folder.clone(), None));
    }
    let is_wanted = |session: &StoredSession| name.is_none_or(|name| name_of_session(session) == slug(name));
    let (folder, session) = match StoredSession::read(&repo)?.filter(is_wanted) {
        Some(session) => (session.folder.clone(), Some(session)),
        None => (choose(&repo, enclosing, name, &start)?, None),
    };
    Ok((MissionRoot::Repo(repo), folder, session))
}

/// Returns the repository that contains `folder`, and the path of `folder` in that repository.
pub fn in_repository(folder: &Path) -> Result<(Repo, String)> {
    let folder = canonical(folder)?;
    let outside = || usage!("{} is not in a git repository; run `git init` there and commit first", folder.display());
    let repo = Repo::discover(&folder)?.ok_or_else(outside)?;
    let folder = from_root(&repo, &folder)?;
    Ok((repo, folder))
}

fn canonical(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|error| usage!("cannot open {}: {error}; check the path", folder.display()))
}

fn from_root(repo: &Repo, folder: &Path) -> Result<String> {
    let path = folder.strip_prefix(&repo.root.path)?.to_str();
    path.map(str::to_owned).ok_or_else(|| usage!("the path of {} is not UTF-8; rename it", folder.display()))
}

fn is_mission(has: impl Fn(&str) -> bool) -> bool {
    has(FILE) || (has(omc::FILE) && has(paths::GOAL))
}

/// Returns the folder of the wanted mission. Missions that git tracks or that have a history come first, and untracked
/// missions count only if there are no others.
fn choose(repo: &Repo, enclosing: Option<String>, wanted: Option<&str>, start: &Path) -> Result<String> {
    let with_history = ledgers(repo).map(|(_, folder)| folder);
    let tracked = [repo.folders_with(FILE)?, repo.folders_with(omc::FILE)?].concat();
    let mut folders: BTreeSet<String> = tracked.into_iter().chain(with_history).chain(enclosing).collect();
    if folders.is_empty() {
        let untracked = repo.untracked([""])?;
        let settings =
            untracked.iter().map(|path| folder::split(path)).filter(|(_, name)| [FILE, omc::FILE].contains(name));
        folders.extend(settings.map(|(folder, _)| folder.to_owned()));
    }
    let missions: Vec<(String, String)> = folders
        .into_iter()
        .filter(|folder| is_mission(|name| repo.root.is_file(&folder::join(folder, name))))
        .map(|folder| (name_of(repo, &folder), folder))
        .collect();
    let is_wanted = |(name, folder): &&(String, String)| {
        wanted.is_none_or(|wanted| [name, folder, folder::split(folder).1].contains(&wanted))
    };
    let names = missions.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    match (&missions.iter().filter(is_wanted).collect::<Vec<_>>()[..], wanted) {
        ([(_, folder)], _) => Ok(folder.clone()),
        _ if missions.is_empty() => Err(no_mission(start)),
        ([], Some(wanted)) => Err(usage!("there is no mission `{wanted}`; the missions here are {names}")),
        _ => Err(usage!("there are several missions here: {names}; choose one with --mission, by name or folder")),
    }
}

/// Returns the repository and the name of a mission, even if its settings are broken. Returns `None` outside git.
pub fn repo_and_name(start: &Path, name: Option<&str>) -> Result<Option<(Repo, String)>> {
    let (MissionRoot::Repo(repo), folder, session) = locate(start, name)? else { return Ok(None) };
    let name = session.as_ref().map_or_else(|| name_of(&repo, &folder), name_of_session);
    Ok(Some((repo, name)))
}

/// Returns the name of the mission in `folder`. If its settings are broken, the name comes from its ledger.
fn name_of(repo: &Repo, folder: &str) -> String {
    let recorded =
        || ledgers(repo).find(|(_, recorded)| recorded == folder).map_or_else(|| slug(folder), |(name, _)| name);
    read_settings(&repo.root, folder).map_or_else(|_| recorded(), |(settings, _)| name(&settings, folder))
}

fn name_of_session(session: &StoredSession) -> String {
    session.settings().map_or_else(|_| slug(&session.folder), |settings| name(&settings, &session.folder))
}

/// Returns the name and the folder of each mission that has a ledger.
fn ledgers(repo: &Repo) -> impl Iterator<Item = (String, String)> {
    let names = std::fs::read_dir(repo.storage())
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    names.filter_map(|name| History::read(repo, &name).ok()?.state.folder.map(|folder| (name, folder)))
}

fn no_mission(start: &Path) -> anyhow::Error {
    usage!(
        "there is no {FILE} in {} or above it; `wasmeval init` writes one, and `wasmeval demo` makes a mission to learn from",
        start.display()
    )
}

/// Reads the `wasmeval.toml` in `folder`, or else the settings of oh-my-claudecode there.
pub fn read_settings(root: &Folder, folder: &str) -> Result<(Settings, SettingsSource)> {
    let [own, omc_file] = [FILE, omc::FILE].map(|name| folder::join(folder, name));
    if root.dir.symlink_metadata(&own).is_err() && root.is_file(&omc_file) {
        return Ok((omc::settings(root.read(&omc_file)?.bytes(), &root.show(&omc_file))?, SettingsSource::Omc));
    }
    Ok((Settings::parse(root.read(&own)?.bytes(), &root.show(&own))?, SettingsSource::File))
}

pub fn name(settings: &Settings, folder: &str) -> String {
    slug(settings.name.as_deref().unwrap_or(folder))
}

/// Turns `text` into a name that is safe in a path and in a ref, by the same rule as oh-my-claudecode.
fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-");
    slug.truncate(MAX_NAME);
    if slug.is_empty() { "mission".into() } else { slug }
}

#[cfg(test)]
mod tests {
    use super::slug;

    #[test]
    fn slugs_are_plain() {
        assert_eq!(slug("Missions/Fast Sort!"), "missions-fast-sort");
        assert_eq!(slug("../.."), "mission");
        assert_eq!(slug(&"a".repeat(99)).len(), 48);
    }
}
