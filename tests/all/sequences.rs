//! Random sequences of `try`, `run`, `apply` and `restore`, mixed with all that a user does in git.
//!
//! After each command: nothing of the user's has left HEAD or the checkout unannounced, no private file is in
//! git's objects (from which prompts and sandboxes are filled), and no new commit is worse than its parent.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Project, Random};

const SECRET: &str = "hunter2";
const PRIVATE: [&str; 4] = ["parts/.env", "parts/NOTES.md", "parts/id_rsa", "parts/before.txt"];
const SOURCE: [&str; 4] = ["score.txt", "parts/a.txt", "parts/b.txt", "parts/new.txt"];
const OUT_OF_SCOPE: &str = "README";

type Files = BTreeMap<&'static str, Option<String>>;

struct User<'a> {
    project: Project,
    random: &'a mut Random,
    secret_blob: String,
    branches: Vec<String>,
}

#[test]
fn nothing_is_lost_leaked_or_made_worse() {
    Random::for_each_seed(20, |random| {
        let mutator = "[mutator]\nguest = 'mutator.wasm'\nparams.script = [{add = 3}, {add = -1}]";
        let project = match random.below(4) {
            0 => Project::benchmarking(
                "read -r score _ < score.txt; echo METRIC score=$score",
                &format!("keep.max_pairs = 0\n{mutator}"),
            ),
            _ => Project::scoring(mutator),
        };
        project.write("parts/a.txt", "a");
        project.write(OUT_OF_SCOPE, "");
        project.commit_all("More");
        project.write(PRIVATE[3], SECRET);
        let secret_blob = project.git(&["hash-object", PRIVATE[3]]);
        let mut user = User { project, random, secret_blob, branches: vec!["main".into()] };
        user.command(&["try", "-m", "baseline"]);
        (0..16).for_each(|_| user.step());
        user.project.remove_worktree();
    });
}

impl User<'_> {
    fn step(&mut self) {
        let name = format!("n{}", self.random.below(1_000_000));
        match self.random.below(24) {
            0..=3 => self.edit(),
            4..=8 => {
                self.edit();
                self.command(&["try", "-m", "edit"]);
            }
            9 => self.command(&["try", "-m", "as it is"]),
            10 => self.command(&["try", "-m", "anew", "--new-segment"]),
            11 | 12 => self.command(&["run", "--iterations", "2"]),
            13 => self.command(&["apply"]),
            14 => {
                let number = self.random.below(6).to_string();
                self.command(&["restore", &number]);
            }
            15 | 16 => self.commit(&[]),
            17 => self.commit(&["--amend"]),
            18 => self.git_or_abort(&["revert", "--no-edit", "HEAD"], "revert"),
            19 => {
                let other = self.random.pick(&self.branches);
                let command = self.random.pick(&["rebase", "merge"]);
                self.git_or_abort(&[command, &other], command);
            }
            20 if self.random.below(2) == 0 => {
                drop(self.project.try_git(&["switch", &self.random.pick(&self.branches)]))
            }
            20 => {
                self.project
                    .try_git(&[&self.random.pick(&[["switch", "-c"], ["branch", "-m"]]), &[&*name][..]].concat());
                self.branches.push(name);
            }
            21 => {
                if self.project.try_git(&["stash", self.random.pick(&["push", "pop"])]).stdout.contains("CONFLICT") {
                    self.project.git(&["reset", "-q", "--hard"]);
                }
            }
            22 => self.project.write(self.random.pick(&PRIVATE), SECRET),
            _ => drop(self.project.try_git(&["branch", "-D", "wasmeval/mission"])),
        }
    }

    fn edit(&mut self) {
        let path = if self.random.below(2) == 0 {
            SOURCE[0]
        } else {
            self.random.pick(&[&SOURCE[..], &[OUT_OF_SCOPE]].concat())
        };
        self.project.write(path, format!("{} mine{}\n", self.random.below(40), self.random.below(1_000_000)));
    }

    fn commit(&mut self, flags: &[&str]) {
        self.edit();
        SOURCE.iter().for_each(|path| drop(self.project.try_git(&["add", path])));
        self.project.try_git(&[&["commit", "-m", "Mine"], flags].concat());
    }

    /// Runs git, and aborts `command` if it fails. A revert is skipped while the history is so short that it could
    /// remove the mission itself.
    fn git_or_abort(&self, arguments: &[&str], command: &str) {
        if command == "revert" && self.project.git(&["rev-list", "--count", "HEAD"]).parse::<u32>().unwrap() <= 3 {
            return;
        }
        if self.project.try_git(arguments).code != 0 {
            self.project.try_git(&[command, "--abort"]);
        }
    }

    fn on_disk(&self) -> Files {
        let paths = SOURCE.into_iter().chain(PRIVATE).chain([OUT_OF_SCOPE]);
        paths.map(|path| (path, std::fs::read_to_string(self.project.path(path)).ok())).collect()
    }

    fn stored(&self, commit: &str, path: &str) -> Option<String> {
        Some(self.project.try_git(&["show", &format!("{commit}:{path}")]))
            .filter(|ran| ran.code == 0)
            .map(|ran| ran.stdout)
    }

    fn score(&self, commit: &str) -> f64 {
        self.stored(commit, SOURCE[0]).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }

    fn command(&self, arguments: &[&str]) {
        let project = &self.project;
        let (files, head, tips) =
            (self.on_disk(), project.git(&["rev-parse", "HEAD"]), project.git(&["rev-parse", "--branches"]));
        let ran = project.native(&[arguments, &["--json"]].concat());
        let (answer, context) = (ran.json(), format!("{arguments:?}: {ran:?}"));
        assert!(ran.code <= 2 && (ran.code < 2 || arguments[0] != "try"), "{context}");
        let is_announced =
            |path: &str| answer["files"].as_array().is_some_and(|files| files.contains(&Value::from(path)));
        let is_discard = answer["decision"] == "discard";

        for (path, now) in self.on_disk().into_iter().filter(|(path, now)| files[path] != *now) {
            assert!(SOURCE.contains(&path) && is_announced(path), "{path} changed; {context}");
            if is_discard {
                assert_eq!(now, self.stored("HEAD", path), "{path} is not HEAD's; {context}");
                assert_eq!(self.stored(answer["attempt"].as_str().unwrap(), path), files[path], "{context}");
            } else if let Some(mine) = files[path].as_ref().filter(|old| old.contains("mine")) {
                let found = project.git(&["log", "--all", "-m", "--format=%h", "-S", mine.trim()]);
                assert!(!found.is_empty(), "{mine} is nowhere; {context}");
            }
        }
        if project.git(&["rev-parse", "HEAD"]) != head {
            assert!(answer["decision"] == "keep" || arguments == ["apply"], "{context}");
            assert_eq!(project.git(&["rev-parse", "HEAD^"]), head, "{context}");
            for path in project.git(&["diff", "--name-only", "HEAD^", "HEAD"]).lines() {
                assert!(is_announced(path) && self.on_disk()[path] == self.stored("HEAD", path), "{path}; {context}");
            }
            assert!(self.score("HEAD") >= self.score("HEAD^"), "{context}");
        }
        let keeps = ["rev-list", "--branches", "--grep=^Wasmeval-Decision: keep", "--not"];
        for keep in project.git(&keeps.into_iter().chain(tips.lines()).collect::<Vec<_>>()).lines() {
            assert!(self.score(keep) >= self.score(&format!("{keep}^")), "{context}");
        }
        assert_ne!(project.try_git(&["cat-file", "-e", &self.secret_blob]).code, 0, "{context}");
    }
}
