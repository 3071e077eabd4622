//! Moves attempts between repositories, as a git pack.

use std::io::Write;

use anyhow::Result;

use super::{ObjectId, Repo};

impl Repo {
    /// Returns a pack that holds these commits, their ancestors and all of their files.
    pub fn pack(&self, commits: &[ObjectId]) -> Result<Vec<u8>> {
        let mut walk = self.git.revwalk()?;
        commits.iter().try_for_each(|commit| walk.push(commit.0))?;
        let (mut builder, mut pack) = (self.git.packbuilder()?, git2::Buf::new());
        builder.insert_walk(&mut walk).map_err(|error| self.explain(error))?;
        builder.write_buf(&mut pack).map_err(|error| self.explain(error))?;
        Ok(pack.to_vec())
    }

    /// Adds a pack's objects to the repository, without moving any ref.
    pub fn unpack(&self, pack: &[u8]) -> Result<()> {
        let objects = self.git.odb()?;
        let mut writer = objects.packwriter()?;
        writer.write_all(pack)?;
        writer.commit()?;
        Ok(objects.refresh()?)
    }
}
