//! Turns the paths in a mission's settings into paths from its root, none of which leaves that.

use super::settings::Settings;
use crate::folder::{self, Folder, normalize};
use crate::scope::{Scope, is_within};

pub const GOAL: &str = "mission.md";

pub struct Paths {
    pub evaluator: String,
    pub candidate: Option<String>,
    pub data: Option<String>,
    pub mutator: Option<String>,
    /// Files and folders that each guest has besides its entry, and the packages that all can import.
    pub evaluator_files: Vec<String>,
    pub candidate_files: Vec<String>,
    pub packages: Vec<String>,
    pub scope: Scope,
    /// The folder that guests see as `/candidate`: the mission's, or the nearest one above it that
    /// holds the whole scope.
    pub mount: String,
}

impl Paths {
    pub fn resolve(root: &Folder, folder: &str, settings: &Settings) -> Result<Self, String> {
        let resolve = |path: &Option<String>| path.as_deref().map(|path| normalize(folder, path)).transpose();
        let evaluator = normalize(folder, &settings.evaluator)?;
        let (candidate, data) = (resolve(&settings.candidate)?, resolve(&settings.data)?);
        let mutator = resolve(&settings.mutator.as_ref().map(|mutator| mutator.guest.clone()))?;

        let resolve_all = |paths: &Option<Vec<String>>| {
            paths.iter().flatten().map(|path| normalize(folder, path)).collect::<Result<Vec<_>, _>>()
        };
        let (evaluator_files, candidate_files) =
            (resolve_all(&settings.evaluator_files)?, resolve_all(&settings.candidate_files)?);
        let packages = resolve_all(&settings.packages)?;
        // A build has its sources where the repository has them.
        let home = if settings.build.evaluator.is_some() { "" } else { folder::split(&evaluator).0 };
        if let Some(path) = evaluator_files.iter().find(|path| !is_within(home, path)) {
            return Err(format!("`{path}` is not in the evaluator's folder; move it there, or into `data`"));
        }
        let secrets = [&evaluator]
            .into_iter()
            .chain(&data)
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
        let named = [Some(&evaluator), data.as_ref(), mutator.as_ref()]
            .into_iter()
            .flatten()
            .chain(&evaluator_files)
            .chain(&packages);
        let mut protected: Vec<String> = named.flat_map(|path| [path.clone(), real_path(root, path)]).collect();
        protected.push(folder::join(folder, GOAL));

        let patterns = match &settings.scope {
            Some(globs) => globs.iter().map(|glob| split_glob(folder, glob)).collect::<Result<Vec<_>, _>>()?,
            None => candidate.iter().map(|path| (path.clone(), String::new())).collect(),
        };
        let scope = Scope::new(&patterns, protected).map_err(|error| format!("in `scope`, {error}"))?;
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
            candidate,
            data,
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
    fn paths_stay_inside_the_root() {
        assert_eq!(normalize("a/b", "./..\\c//d.py").unwrap(), "a/c/d.py");
        for path in ["../../../x", "/etc/passwd", "C:\\x", "~/x", "../../.git/config", ""] {
            assert!(normalize("a/b", path).is_err(), "{path}");
        }
    }

    #[test]
    fn a_glob_splits_before_its_first_wildcard() {
        assert_eq!(split_glob("m", "../src/**/*.rs").unwrap(), ("src".into(), "**/*.rs".into()));
        assert_eq!(split_glob("m", "part*.py").unwrap(), ("m".into(), "part*.py".into()));
        assert_eq!(split_glob("", "src/").unwrap(), ("src".into(), String::new()));
    }
}
