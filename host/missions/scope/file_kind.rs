//! Guesses from its path what a file is for: source, a test, a benchmark or documentation.

use evaluation::files::folder;

/// The extensions of programming languages.
const CODE: [&str; 72] = [
    "asm", "awk", "c", "cc", "cjs", "cl", "clj", "cpp", "cs", "cts", "cu", "cuh", "cxx", "d", "dart", "el", "elm",
    "erl", "ex", "exs", "f", "f90", "fs", "glsl", "go", "groovy", "h", "hh", "hpp", "hs", "hxx", "inl", "java", "jl",
    "js", "jsx", "kt", "lean", "lisp", "lua", "m", "metal", "mjs", "ml", "mli", "mm", "mojo", "mts", "nim", "php",
    "pl", "pm", "pxd", "py", "pyi", "pyx", "r", "rb", "rs", "s", "scala", "scm", "sol", "sv", "svelte", "swift", "ts",
    "tsx", "v", "vue", "wat", "zig",
];
/// These extensions count as source only in a project that already tracks such files. In other projects a new one is
/// just as likely to be a helper script or a dump.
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

/// These files configure how a project is built, tested or released, so editing one could change what a benchmark does.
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
/// A data file is assumed to be private if its path contains one of these words.
const PRIVATE_DATA: &str = "account admin auth cert credential env key local passw private secret token";
/// A code file is assumed to be private if its path contains one of these words. This list is shorter, because words
/// such as `key` and `token` are ordinary in the names of code files.
const PRIVATE_CODE: [&str; 6] = ["api_key", "apikey", "credential", "local_settings", "secret", "settings_local"];

/// Returns the file's extension in lower case. A name such as `.env` has no extension.
pub fn extension(path: &str) -> Option<String> {
    let (stem, extension) = folder::split(path).1.rsplit_once('.')?;
    (!stem.is_empty()).then(|| extension.to_lowercase())
}

/// Returns the file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    folder::split(path).1.split('.').next().unwrap_or_default()
}

/// Returns whether the file is written in a programming language, which includes shell scripts.
pub fn is_code(path: &str) -> bool {
    has_extension(path, &CODE) || has_extension(path, &OTHER_CODE)
}

/// Returns whether the path is hidden, or is inside a folder of hidden, installed or built files.
pub fn is_hidden_or_installed(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') || INSTALLED_FOLDERS.contains(&name))
        || path.split_once('/').is_some_and(|(first, _)| matches!(first, "build" | "dist"))
}

pub fn is_prose(path: &str) -> bool {
    let name = words(folder::split(path).1).next().unwrap_or_default();
    has_extension(path, &PROSE) || (PROSE_NAMES.contains(&&*name) && !is_code(path))
}

/// Returns whether the path is a test or is inside a folder of tests, going by the conventions of test runners.
pub fn is_test(path: &str) -> bool {
    let (name, stem) = (folder::split(path).1, stem(path));
    let has_test_name = matches!(stem, "conftest" | "test" | "tests")
        || stem.starts_with("test_")
        || stem.starts_with("test-")
        || ["_test", "-test", "_tests", "_unittest", "Test", "Tests"].iter().any(|end| stem.ends_with(end))
        || [".test.", ".spec.", "_spec.rb"].iter().any(|part| name.contains(part));
    !is_hidden_or_installed(path) && ((has_test_name && is_code(path)) || has_component(path, &TEST_FOLDERS))
}

/// Returns whether the default scope may include the file. In a project that `has_code`, a file that is not code counts
/// only inside a source folder, because elsewhere it is more likely an input of the benchmark.
pub fn is_project_source(path: &str, has_code: bool) -> bool {
    let name = folder::split(path).1.to_lowercase();
    let is_benchmark = path.split('/').flat_map(words).any(|word| BENCHMARK_WORDS.contains(&&*word));
    let is_project_file = PROJECT_FILES.contains(&&*name) || name.ends_with(".lock") || name.contains(".config.");
    let is_auxiliary = is_hidden_or_installed(path)
        || is_prose(path)
        || has_component(path, &DOC_FOLDERS)
        || has_component(path, &["ci"]);
    !(is_auxiliary || is_test(path) || is_benchmark || is_project_file)
        && (!has_code || is_code(path) || has_component(path, &SOURCE_FOLDERS))
}

pub fn is_source_folder(path: &str) -> bool {
    SOURCE_FOLDERS.contains(&folder::split(path).1)
}

/// Returns whether an untracked file is clearly source. `is_usual` tells whether the project already has source files
/// with a given extension.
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

/// Returns whether any component of the path is one of `names`, ignoring case.
fn has_component(path: &str, names: &[&str]) -> bool {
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
