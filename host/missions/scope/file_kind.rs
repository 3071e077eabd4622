//! What a file of a project is for, as far as its path tells: source, a test, a benchmark or documentation.

use evaluation::files::folder;

/// The extensions of programming languages.
const CODE: [&str; 72] = [
    "asm", "awk", "c", "cc", "cjs", "cl", "clj", "cpp", "cs", "cts", "cu", "cuh", "cxx", "d", "dart", "el", "elm",
    "erl", "ex", "exs", "f", "f90", "fs", "glsl", "go", "groovy", "h", "hh", "hpp", "hs", "hxx", "inl", "java", "jl",
    "js", "jsx", "kt", "lean", "lisp", "lua", "m", "metal", "mjs", "ml", "mli", "mm", "mojo", "mts", "nim", "php",
    "pl", "pm", "pxd", "py", "pyi", "pyx", "r", "rb", "rs", "s", "scala", "scm", "sol", "sv", "svelte", "swift", "ts",
    "tsx", "v", "vue", "wat", "zig",
];
/// Source in a project that tracks it. Elsewhere a new one is as likely somebody's helper script or dump.
const OTHER_CODE: [&str; 10] = ["bash", "css", "html", "less", "ps1", "scss", "sh", "sql", "wgsl", "zsh"];

const PROSE: [&str; 5] = ["adoc", "markdown", "md", "mdx", "rst"];
const PROSE_NAMES: [&str; 11] = [
    "authors",
    "changelog",
    "changes",
    "contributing",
    "copying",
    "licence",
    "license",
    "news",
    "notes",
    "readme",
    "todo",
];
const DOC_FOLDERS: [&str; 4] = ["doc", "docs", "example", "examples"];
const TEST_FOLDERS: [&str; 7] = ["__tests__", "e2e", "spec", "test", "testdata", "tests", "testsuite"];
const BENCHMARK_WORDS: [&str; 4] = ["bench", "benches", "benchmark", "benchmarks"];
const SOURCE_FOLDERS: [&str; 2] = ["lib", "src"];
const INSTALLED_FOLDERS: [&str; 4] = ["__pycache__", "node_modules", "site-packages", "venv"];

/// They say how a project is built, tested or released, and so could change what a benchmark does.
const PROJECT_FILES: [&str; 18] = [
    "appveyor.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "cargo.toml",
    "cmakelists.txt",
    "dockerfile",
    "go.mod",
    "go.sum",
    "jenkinsfile",
    "justfile",
    "makefile",
    "noxfile.py",
    "package-lock.json",
    "package.json",
    "pyproject.toml",
    "requirements.txt",
    "setup.cfg",
    "setup.py",
];
/// A file of data or a folder whose name holds one of these is taken to be private.
const PRIVATE_DATA: &str = "account admin auth cert credential env key local passw private secret token";
/// The same for the name of a file of code, where words such as `key` and `token` are ordinary.
const PRIVATE_CODE: [&str; 6] = ["api_key", "apikey", "credential", "local_settings", "secret", "settings_local"];

/// In lower case. A name that only starts with a dot has none.
pub fn extension(path: &str) -> Option<String> {
    let (stem, extension) = folder::split(path).1.rsplit_once('.')?;
    (!stem.is_empty()).then(|| extension.to_lowercase())
}

/// The file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    folder::split(path).1.split('.').next().unwrap_or_default()
}

/// Whether it is in a programming language, a shell's included.
pub fn is_code(path: &str) -> bool {
    has_extension(path, &CODE) || has_extension(path, &OTHER_CODE)
}

/// Whether it is hidden, or lies among hidden, installed or built files.
pub fn is_hidden_or_installed(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') || INSTALLED_FOLDERS.contains(&name))
        || path.split_once('/').is_some_and(|(first, _)| matches!(first, "build" | "dist"))
}

pub fn is_prose(path: &str) -> bool {
    let name = words(folder::split(path).1).next().unwrap_or_default();
    has_extension(path, &PROSE) || (PROSE_NAMES.contains(&&*name) && !is_code(path))
}

/// Whether a file or folder has the name of a test by some test runner's convention, or lies in such a folder.
pub fn is_test(path: &str) -> bool {
    let (name, stem) = (folder::split(path).1, stem(path));
    let is_named_so = matches!(stem, "conftest" | "test" | "tests")
        || stem.starts_with("test_")
        || stem.starts_with("test-")
        || ["_test", "-test", "_tests", "_unittest", "Test", "Tests"].iter().any(|end| stem.ends_with(end))
        || [".test.", ".spec.", "_spec.rb"].iter().any(|mark| name.contains(mark));
    !is_hidden_or_installed(path) && ((is_named_so && is_code(path)) || has_name(path, &TEST_FOLDERS))
}

/// Whether a scope that nobody chose may hold it. In a project that `has_code`, other files count only
/// in a folder of sources, since elsewhere they are more likely the benchmark's inputs.
pub fn is_project_source(path: &str, has_code: bool) -> bool {
    let name = folder::split(path).1.to_lowercase();
    let is_benchmark = path.split('/').flat_map(words).any(|word| BENCHMARK_WORDS.contains(&&*word));
    let is_project_file = PROJECT_FILES.contains(&&*name) || name.ends_with(".lock") || name.contains(".config.");
    let is_apart =
        is_hidden_or_installed(path) || is_prose(path) || has_name(path, &DOC_FOLDERS) || has_name(path, &["ci"]);
    !(is_apart || is_test(path) || is_benchmark || is_project_file)
        && (!has_code || is_code(path) || has_name(path, &SOURCE_FOLDERS))
}

pub fn is_source_folder(path: &str) -> bool {
    SOURCE_FOLDERS.contains(&folder::split(path).1)
}

/// Whether a file that git does not track is plainly source. `is_usual` says whether the project has
/// source files with an extension.
pub fn is_new_source(path: &str, is_usual: impl Fn(&str) -> bool) -> bool {
    let is_usual_kind = extension(path).is_some_and(|extension| is_usual(&extension));
    let lower = path.to_lowercase();
    let is_source = match is_code(path) {
        true => (is_usual_kind || has_extension(path, &CODE)) && !PRIVATE_CODE.iter().any(|it| lower.contains(it)),
        false => is_usual_kind && !PRIVATE_DATA.split(' ').any(|word| lower.contains(word)),
    };
    is_source && !is_hidden_or_installed(path)
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    extension(path).is_some_and(|extension| extensions.contains(&&*extension))
}

/// Whether any name on the path is one of `names`.
fn has_name(path: &str, names: &[&str]) -> bool {
    path.split('/').any(|part| names.iter().any(|name| part.eq_ignore_ascii_case(name)))
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(['.', '_', '-']).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_told_from_what_judges_or_describes_it() {
        for path in ["checksum.py", "src/table.json", "pkg/testing.py", "latest.c", "pkg/spec.py", "notes.py", "a/b.sh"]
        {
            assert!(is_project_source(path, true), "{path}");
        }
        let others = "README LICENSE-MIT src/NOTES.md docs/conf.py tests/data.json a/test_x.py a/x_test.go a/x.spec.ts \
                      test.js a/FooTest.java conftest.py benches/x.rs bench_sort.py .github/x.js ci/run.sh setup.py \
                      jest.config.js Cargo.lock workload.txt data/big.csv src/.env";
        for path in others.split_whitespace() {
            assert!(!is_project_source(path, true), "{path}");
        }
        assert!(is_project_source("prompt.txt", false) && !is_project_source("README.txt", false));
    }

    #[test]
    fn only_plain_source_joins_an_experiment_untracked() {
        let joins = |path| is_new_source(path, |extension| ["json", "py"].contains(&extension));
        for path in ["src/helper.py", "src/fast.h", "src/table.json", "src/token.py"] {
            assert!(joins(path), "{path}");
        }
        let others = "src/.env src/.x.py .venv/a.py src/id_rsa src/key.pem src/NOTES.md src/out.log src/deploy.sh \
                      src/client_secret.json src/secrets/prod.json src/apikey.json src/local_settings.py build/lib/a.py src/node_modules/a/index.js";
        for path in others.split_whitespace() {
            assert!(!joins(path), "{path}");
        }
    }
}
