//! A temporary git repository with a mission in it.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, guest, sealed, wasmeval};

pub struct Project {
    /// Where commands run, and what paths are relative to.
    pub folder: PathBuf,
    temporary: Arc<TempDir>,
}

impl Project {
    /// A folder that is not a repository yet.
    pub fn empty() -> Self {
        let temporary = Arc::new(tempfile::tempdir().unwrap());
        let folder = temporary.path().canonicalize().unwrap().join("project");
        fs::create_dir(&folder).unwrap();
        Self { folder, temporary }
    }

    /// A repository on `main`, with no commit yet.
    pub fn repository() -> Self {
        let project = Self::empty();
        project.git(&["init", "-q", "-b", "main"]);
        project
    }

    /// A repository with these files in its one commit.
    pub fn committing(files: &[(&str, &str)]) -> Self {
        let project = Self::repository();
        files.iter().for_each(|(path, contents)| project.write(path, contents));
        project.commit_all("Start");
        project
    }

    /// A committed mission whose score is the number in `score.txt`, at first 10.
    pub fn scoring(more_settings: &str) -> Self {
        let project = Self::repository();
        project.add_mission(more_settings);
        project.commit_all("Start");
        project
    }

    pub fn add_mission(&self, more_settings: &str) {
        let scope = if more_settings.contains("scope =") { "" } else { "scope = [\"score.txt\", \"parts/**\"]\n" };
        self.write("wasmeval.toml", format!("evaluator = \"judge.wasm\"\n{scope}{more_settings}\n"));
        self.write("mission.md", "Raise the score.\n");
        self.write("score.txt", "10\n");
        for name in ["judge", "mutator"] {
            self.write(&format!("{name}.wasm"), fs::read(guest(name)).unwrap());
        }
    }

    /// Like [`Project::scoring`], with a mutator that follows `script`, which is TOML.
    pub fn searching(script: &str, more_settings: &str) -> Self {
        Self::scoring(&format!("{more_settings}\n[mutator]\nguest = \"mutator.wasm\"\nparams.script = {script}"))
    }

    /// Another project with the same files, repository and history.
    pub fn copy(&self) -> Self {
        let copy = Self::empty();
        Ran::of(sealed("cp", &self.folder).args(["-Rp", "."]).arg(&copy.folder)).exits(0);
        copy
    }

    /// The same project, seen from another folder.
    pub fn at(&self, folder: &str) -> Self {
        fs::create_dir_all(self.path(folder)).unwrap();
        Self { folder: self.path(folder).canonicalize().unwrap(), temporary: self.temporary.clone() }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    /// Writes a file and has git track it.
    pub fn stage(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.write(path, contents);
        self.git(&["add", path]);
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Runs git, which may fail. The identity is given for this one command, so that wasmeval never finds one.
    pub fn try_git(&self, arguments: &[&str]) -> Ran {
        Ran::of(
            sealed("git", &self.folder)
                .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
                .args(arguments),
        )
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.try_git(arguments).exits(0).stdout.trim_end().to_owned()
    }

    pub fn commit_all(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "-m", message]);
    }

    pub fn subjects(&self, branch: &str) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%s", branch, "--"]).lines().map(str::to_owned).collect()
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(wasmeval(&self.folder).args(arguments))
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        wasmeval(&self.folder).args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).exits(0).json()
    }

    /// Runs `try`, and asserts its decision and exit code.
    #[track_caller]
    pub fn attempt(&self, description: &str, decision: &str) -> Value {
        let result = self.run(&["try", "--json", "-m", description]).exits((decision == "discard").into()).json();
        assert_eq!(result["decision"], decision, "{result}");
        result
    }

    #[track_caller]
    pub fn try_score(&self, score: &str, decision: &str) -> Value {
        self.write("score.txt", format!("{score}\n"));
        self.attempt(&format!("Score {score}"), decision)
    }

    /// One field of every experiment in the log.
    pub fn logged(&self, field: &str) -> Value {
        self.json(&["log", "--all"]).as_array().unwrap().iter().map(|experiment| experiment[field].clone()).collect()
    }

    /// The run folders of the mission at the root, oldest first.
    pub fn run_folders(&self) -> Vec<String> {
        let runs = ".wasmeval/mission/runs";
        let names =
            fs::read_dir(self.path(runs)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut folders: Vec<_> = names.map(|name| format!("{runs}/{name}")).collect();
        folders.sort();
        folders
    }
}
