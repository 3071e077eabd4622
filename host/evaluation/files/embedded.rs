//! Lists the files of a folder that is compiled into the program.

use include_dir::Dir;

use super::folder::IGNORED_NAMES;

/// A file's path relative to the embedded folder, and its contents.
pub type EmbeddedFile = (&'static str, &'static [u8]);

/// Lists a folder's own files by name, followed by the files of each subfolder. The order must not change, because
/// it affects a runtime's version. Leftovers of tools, such as `__pycache__`, are skipped.
pub fn files(folder: &Dir<'static>) -> Vec<EmbeddedFile> {
    let is_source = |path: &std::path::Path| !IGNORED_NAMES.iter().any(|name| path.ends_with(name));
    let own = folder.files().filter(|file| is_source(file.path()));
    let own = own.filter_map(|file| Some((file.path().to_str()?, file.contents())));
    own.chain(folder.dirs().filter(|inner| is_source(inner.path())).flat_map(files)).collect()
}
