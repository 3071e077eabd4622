//! Builds the trees that `check` compares: a base, and the result of merging the checkout into that base.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use evaluation::control::error::usage;
use evaluation::values::text;
use git2::{AttrCheckFlags, AttrValue, ErrorCode, ObjectType, Oid, Repository};
use tempfile::TempDir;

use super::index::is_overlooked;
use super::{GitConfig, ObjectId, Repo, explain};

/// The priority of the in-memory object store. It is above that of every store on disk, so it receives all writes.
const MEMORY_PRIORITY: i32 = 1000;

const FULL_CLONE_ADVICE: &str = "In CI, `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab makes a full clone";

/// A handle on a repository that keeps new objects in memory, so that the repository on disk never changes.
pub struct InMemoryRepo {
    pub(super) git: Repository,
    pub(super) root: PathBuf,
    pub(super) config: Arc<GitConfig>,
    _settings: TempDir,
}

impl InMemoryRepo {
    pub fn open(repo: &Repo) -> Result<Self> {
        let git = Repository::open(&repo.root.path)?;
        git.odb()?.add_new_mempack_backend(MEMORY_PRIORITY)?;
        Ok(Self {
            _settings: repo.config.apply_to(&git)?,
            config: repo.config.clone(),
            git,
            root: repo.root.path.clone(),
        })
    }

    /// Returns the tree that `git commit --all` would store. Ignore rules do not affect it.
    pub fn tracked_files(&self) -> Result<ObjectId> {
        let mut index = self.git.index().context("cannot read git's index")?;
        if index.has_conflicts() {
            return Err(usage!("{} has conflicts; resolve them first", self.root.display()));
        }
        let staged = git2::Index::open(&self.git.path().join("index"))?;
        let mut skip_unedited = |path: &Path, _: &[u8]| {
            let is_unedited = staged
                .get_path(path, 0)
                .is_some_and(|entry| is_overlooked(&entry) || self.only_looks_edited(path, entry.id));
            i32::from(is_unedited)
        };
        index.update_all(["*"], Some(&mut skip_unedited)).context("cannot read the checkout")?;
        Ok(ObjectId(index.write_tree()?))
    }

    /// Returns whether the staged version of a file should be used even though git sees an edit. The change under test
    /// controls `.gitattributes`, and must not use it to have other bytes scored than the ones that it commits.
    fn only_looks_edited(&self, path: &Path, staged: Oid) -> bool {
        let has = |attribute| {
            let value = self.git.get_attr_bytes(path, attribute, AttrCheckFlags::FILE_THEN_INDEX);
            value.is_ok_and(|value| !matches!(AttrValue::from_bytes(value), AttrValue::Unspecified | AttrValue::False))
        };
        let file = self.root.join(path);
        file.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
            && (has("ident") || has("working-tree-encoding") || Oid::hash_file(ObjectType::Blob, file) == Ok(staged))
    }

    /// Resolves a revision such as `origin/main` to a commit. The error says how to fetch a missing one.
    pub fn commit(&self, name: &str) -> Result<ObjectId> {
        let found = self.git.revparse_single(name).and_then(|object| object.peel_to_commit());
        found.map(|commit| ObjectId(commit.id())).map_err(|error| {
            let (cause, next) = (error.message(), self.fetch_advice(name));
            match self.git.is_shallow() {
                true => usage!("this shallow clone has no commit `{name}` ({cause}); {next}. {FULL_CLONE_ADVICE}"),
                false => usage!("this clone has no commit `{name}` ({cause}); {next}"),
            }
        })
    }

    fn fetch_advice(&self, name: &str) -> String {
        let branch = name.strip_prefix("origin/").unwrap_or(name);
        let deepen = if self.git.is_shallow() { " --unshallow" } else { "" };
        let is_id = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if self.git.find_reference(&format!("refs/remotes/origin/{name}")).is_ok() {
            format!("use --against origin/{name}")
        } else if is_id || name.starts_with("refs/") || !Repo::is_branch_name(branch) {
            format!("check the name, or run `git fetch{deepen} origin`")
        } else {
            format!(
                "run `git fetch{deepen} origin +{branch}:refs/remotes/origin/{branch}`, and use --against origin/{branch}"
            )
        }
    }

    pub fn tree_of(&self, commit: ObjectId) -> Result<ObjectId> {
        Ok(ObjectId(self.git.find_commit(commit.0)?.tree_id()))
    }

    /// Returns the tree that results from merging `tree`, a change on top of HEAD, into the commit `base`. Error
    /// messages refer to `base` as `name`.
    pub fn merged(&self, tree: ObjectId, base: ObjectId, name: &str) -> Result<ObjectId> {
        let head = self.git.refname_to_id("HEAD").map_err(|_| usage!("this branch has no commit yet; make one"))?;
        self.merge(tree, base, head, name).map_err(|error| explain(&self.config, error))
    }

    fn merge(&self, tree: ObjectId, base: ObjectId, head: Oid, name: &str) -> Result<ObjectId> {
        let fork = match self.git.merge_base(base.0, head) {
            Ok(fork) if fork == base.0 => return Ok(tree),
            Ok(fork) => self.git.find_commit(fork)?.tree()?,
            Err(_) if self.git.is_shallow() => {
                return Err(usage!(
                    "this shallow clone ends before the commit at which HEAD left `{name}`; run `git fetch \
                     --unshallow origin`. {FULL_CLONE_ADVICE}"
                ));
            }
            Err(error) if error.code() == ErrorCode::NotFound => {
                return Err(usage!("HEAD and `{name}` have no commit in common; name the branch that it came from"));
            }
            Err(error) => return Err(error.into()),
        };
        let (ours, theirs) = (self.git.find_commit(base.0)?.tree()?, self.git.find_tree(tree.0)?);
        let mut merged = self.git.merge_trees(&fork, &ours, &theirs, None)?;
        if let Some(conflict) = merged.conflicts()?.next().transpose()? {
            let path = conflict.their.or(conflict.our).or(conflict.ancestor).map(|entry| entry.path);
            let path = text::one_line(&String::from_utf8_lossy(&path.unwrap_or_default()), 200);
            return Err(usage!("this change conflicts with `{name}` in {path}; merge or rebase, and resolve that"));
        }
        Ok(ObjectId(merged.write_tree_to(&self.git)?))
    }
}
