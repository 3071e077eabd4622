//! Helpers for paths inside a folder. A path is a string with `/` between names, and `""` is the folder itself.

/// Joins two `/`-separated paths, of which the first may be empty.
pub fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }
}

/// Returns `path` relative to `folder`, or `None` if it is not below `folder`. An empty `folder` is the root.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// Returns whether `path` equals `ancestor` or lies below it.
pub fn is_within(ancestor: &str, path: &str) -> bool {
    ancestor == path || below(ancestor, path).is_some()
}

/// Lists the folders that contain `path`, outermost first. The root is not included.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Splits `path` into its parent folder and its last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Resolves `path`, which is relative to `folder`, to a path from the root. Both `/` and `\` separate names. Fails
/// if the path is absolute, leaves the root or enters `.git`.
pub fn normalize(folder: &str, path: &str) -> Result<String, String> {
    if path.trim().is_empty() || path.contains('\0') {
        return Err(format!("{path:?} is not a path; name a file"));
    } else if path.starts_with(['/', '\\', '~']) || path.get(1..3).is_some_and(|drive| matches!(drive, ":\\" | ":/")) {
        return Err(format!("`{path}` is absolute; give a path from the mission's folder, inside its repository"));
    }
    let mut names: Vec<&str> = folder.split('/').filter(|name| !name.is_empty()).collect();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => drop(
                names.pop().ok_or_else(|| format!("`{path}` leads out of the repository; move the file into it"))?,
            ),
            _ if name.eq_ignore_ascii_case(".git") => {
                return Err(format!("`{path}` leads into .git, which is private"));
            }
            _ => names.push(name),
        }
    }
    Ok(names.join("/"))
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
}
