//! Turns the paths in a mission's settings into paths from its root, none of which leaves that.

use super::protect;
use super::settings::Settings;
use crate::folder::{self, Folder, is_within, normalize};
use crate::scope::Scope;

pub const GOAL: &str = "mission.md";

/// What other tools and their agents write beside the code.
const NOTES: [&str; 6] = [
    ".auto",
    "autoresearch.jsonl",
    "autoresearch.md",
    "autoresearch.ideas.md",
    "autoresearch.config.json",
    "autoresearch.hooks",
];

/// What decides a mission's paths besides its settings.
pub struct Surroundings<'a> {
    pub root: &'a Folder,
    pub folder: &'a str,
    /// Where its commands start, and what they are.
    pub workplace: &'a str,
    pub commands: Vec<&'a str>,
    /// If its scope is the whole repository, what that leaves out.
    pub left_out: Option<&'a [String]>,
    pub is_ignored: &'a dyn Fn(&str) -> bool,
}

pub struct Paths {
    /// None for a command.
    pub evaluator: Option<String>,
    pub checks: Option<String>,
    pub candidate: Option<String>,
    pub data: Option<String>,
    pub stage_data: Vec<Option<String>>,
    pub holdout_data: Option<String>,
    pub holdout_evaluator: Option<String>,
    pub mutator: Option<String>,
    /// Files and folders that each guest has besides its entry, and the packages that all can import.
    pub evaluator_files: Vec<String>,
    pub candidate_files: Vec<String>,
    pub packages: Vec<String>,
    pub scope: Scope,
    /// The benchmark's own files, which a segment pins.
    pub protect: Scope,
    /// The folder that guests see as `/candidate`: the mission's, or the nearest one above it that
    /// holds the whole scope.
    pub mount: String,
}

impl Paths {
    pub fn resolve(surroundings: &Surroundings<'_>, settings: &Settings) -> Result<Self, String> {
        let Surroundings { root, folder, left_out, .. } = *surroundings;
        let resolve = |path: &Option<String>| path.as_deref().map(|path| normalize(folder, path)).transpose();
        let evaluator = resolve(&settings.evaluator.guest().map(str::to_owned))?;
        let checks = resolve(&settings.checks.as_ref().and_then(|checks| checks.guest.clone()))?;
        let (candidate, data) = (resolve(&settings.candidate)?, resolve(&settings.data)?);
        let mutator = resolve(&settings.mutator.guest)?;

        let resolve_all = |paths: &Option<Vec<String>>| {
            paths.iter().flatten().map(|path| normalize(folder, path)).collect::<Result<Vec<_>, _>>()
        };
        let (evaluator_files, candidate_files) =
            (resolve_all(&settings.evaluator_files)?, resolve_all(&settings.candidate_files)?);
        let packages = resolve_all(&settings.packages)?;
        // A build has its sources where the repository has them.
        let home = evaluator
            .as_deref()
            .filter(|_| settings.build.evaluator.is_none())
            .map_or("", |path| folder::split(path).0);
        if let Some(path) = evaluator_files.iter().find(|path| !is_within(home, path)) {
            return Err(format!("`{path}` is not in the evaluator's folder; move it there, or into `data`"));
        }
        let stage_data = settings.stages.iter().map(|stage| resolve(&stage.data)).collect::<Result<Vec<_>, _>>()?;
        let (holdout_data, holdout_evaluator) = match &settings.holdout {
            Some(holdout) => (resolve(&holdout.data)?, resolve(&holdout.evaluator)?),
            None => (None, None),
        };
        let held_out = || holdout_data.iter().chain(&holdout_evaluator);
        let other_data = || stage_data.iter().flatten().chain(held_out());
        if let Some(path) = stage_data.iter().flatten().next().filter(|_| evaluator.is_none()) {
            return Err(format!("a command has no /data, so `{path}` cannot be given to it; name it in `params`"));
        }
        let searched = evaluator.iter().chain(&checks).chain(&data).chain(stage_data.iter().flatten());
        let searched: Vec<_> = searched.chain(&evaluator_files).map(|path| real_path(root, path)).collect();
        for held in held_out().map(|path| real_path(root, path)) {
            if let Some(path) = searched.iter().find(|path| is_within(path, &held) || is_within(&held, path)) {
                return Err(format!(
                    "the holdout's `{held}` overlaps `{path}`, which the search sees; keep those apart"
                ));
            }
        }
        let secrets = evaluator
            .iter()
            .chain(&checks)
            .chain(&data)
            .chain(other_data())
            .chain(&evaluator_files)
            .map(|path| real_path(root, path))
            .collect::<Vec<_>>();
        let shows_secret = |path: &&String| {
            let path = real_path(root, path);
            secrets.iter().any(|secret| is_within(&path, secret) || is_within(secret, &path))
        };
        if let Some(path) = candidate_files.iter().chain(&packages).find(shows_secret) {
            return Err(format!("`{path}` would show the evaluator or its data to the candidate; keep those apart"));
        }

        // A link must not be a way to change the judge under another name.
        let named = [evaluator.as_ref(), checks.as_ref(), data.as_ref(), mutator.as_ref()]
            .into_iter()
            .flatten()
            .chain(other_data())
            .chain(&evaluator_files)
            .chain(&packages);
        let mut protected: Vec<String> = named.flat_map(|path| [path.clone(), real_path(root, path)]).collect();
        protected.extend([GOAL, super::omc::FILE].iter().chain(&NOTES).map(|name| folder::join(folder, name)));
        protected.push(".omc".into());
        protected.extend(left_out.into_iter().flatten().cloned());

        let split_all =
            |globs: &[String]| globs.iter().map(|glob| split_glob(folder, glob)).collect::<Result<Vec<_>, _>>();
        let patterns = match (&settings.scope, left_out) {
            (Some(globs), _) => split_all(globs)?,
            (None, Some(_)) => vec![(String::new(), "**".into())],
            (None, None) => candidate.iter().map(|path| (path.clone(), String::new())).collect(),
        };
        let scope = Scope::new(&patterns, protected).map_err(|error| format!("in `scope`, {error}"))?;
        let mut pinned = split_all(settings.protect.as_deref().unwrap_or_default())?;
        let is_named = |path: &String| patterns.iter().any(|(literal, glob)| literal == path && glob.is_empty());
        let scripts = protect::scripts(surroundings, &scope).into_iter().filter(|path| !is_named(path));
        pinned.extend(scripts.map(|path| (path, String::new())));
        // A command reads it from the checkout, so a run's worktree needs it too.
        pinned.extend(holdout_data.iter().filter(|_| evaluator.is_none()).map(|path| (path.clone(), String::new())));
        let protect = Scope::new(&pinned, Vec::new()).map_err(|error| format!("in `protect`, {error}"))?.lenient();
        let scope = if left_out.is_some() { scope.lenient() } else { scope }.without(&protect);
        let literals = patterns.iter().filter(|(_, glob)| glob.is_empty()).map(|(path, _)| path);
        if let Some(path) = literals
            .chain(&candidate)
            .find(|path| scope.is_protected(path) || scope.is_protected(&real_path(root, path)))
        {
            return Err(format!(
                "`{path}` belongs to the judge or to git, so it cannot be the candidate or in `scope`"
            ));
        }

        let mut mount = folder;
        while !patterns
            .iter()
            .map(|(path, _)| path)
            .chain(&candidate)
            .chain(&candidate_files)
            .all(|path| is_within(mount, path))
        {
            mount = folder::split(mount).0;
        }
        Ok(Self {
            evaluator,
            checks,
            protect,
            candidate,
            data,
            stage_data,
            holdout_data,
            holdout_evaluator,
            mutator,
            evaluator_files,
            candidate_files,
            packages,
            scope,
            mount: mount.to_owned(),
        })
    }
}

/// Where `path` leads once links are followed, or else `path` itself.
fn real_path(root: &Folder, path: &str) -> String {
    let real = root.dir.canonicalize(path).ok().and_then(|real| real.to_str().map(str::to_owned));
    real.map_or_else(|| path.to_owned(), |real| if real == "." { String::new() } else { real })
}

/// The literal start of a glob as a path from the root, and the rest of it.
pub fn split_glob(folder: &str, glob: &str) -> Result<(String, String), String> {
    if glob.starts_with('!') {
        return Err(format!("`{glob}` is a negation, which `scope` lacks; list what may change instead"));
    }
    let Some(wildcard) = glob.find(['*', '?', '[', '{']) else {
        return Ok((normalize(folder, glob)?, String::new()));
    };
    let (literal, rest) = glob.split_at(glob[..wildcard].rfind(['/', '\\']).map_or(0, |slash| slash + 1));
    let literal = if literal.is_empty() { folder.to_owned() } else { normalize(folder, literal)? };
    let rest = rest.replace('\\', "/");
    Ok((literal, if rest.ends_with('/') { rest + "**" } else { rest }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_splits_before_its_first_wildcard() {
        assert_eq!(split_glob("m", "../src/**/*.rs").unwrap(), ("src".into(), "**/*.rs".into()));
        assert_eq!(split_glob("m", "part*.py").unwrap(), ("m".into(), "part*.py".into()));
        assert_eq!(split_glob("", "src/").unwrap(), ("src".into(), String::new()));
    }
}
