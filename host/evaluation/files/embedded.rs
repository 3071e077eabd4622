//! Lists the files of a folder that is compiled into the program.

use include_dir::Dir;

use super::folder::LITTER;

/// A file's path from the embedded folder, and its contents.
pub type EmbeddedFile = (&'static str, &'static [u8]);

/// Lists a folder's own files by name, and then those of each folder in it. The order is part of a runtime's
/// version. What tools may have left in the sources, such as `__pycache__`, is skipped.
pub fn files(folder: &Dir<'static>) -> Vec<EmbeddedFile> {
    let is_source = |path: &std::path::Path| !LITTER.iter().any(|name| path.ends_with(name));
    let own = folder.files().filter(|file| is_source(file.path()));
    let own = own.filter_map(|file| Some((file.path().to_str()?, file.contents())));
    own.chain(folder.dirs().filter(|inner| is_source(inner.path())).flat_map(files)).collect()
}
