//! The in-memory file system: a shared read-only tree, and a private `/tmp` with a quota.
//!
//! There are no links, and `..` stops at the root, so no path leads anywhere else.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::{Errno, Result};
use crate::files::tree::{Blob, Tree, TreeNode};
use crate::sandbox::UsageAccount;

const MAX_PATH: usize = 4096;
const MAX_NAME: usize = 255;

/// What a file or folder in `/tmp` takes from the quota, besides its contents.
const BYTES_PER_ENTRY: u64 = 4096;

/// The number of a file or folder. Numbers are assigned in the order in which the guest first reaches the files, so
/// they are deterministic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inode(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InodeKind {
    File,
    Folder,
}

/// What a descriptor may do with its file.
#[derive(Clone, Copy, Debug)]
pub struct AccessMode {
    pub read: bool,
    pub write: bool,
    pub append: bool,
}

impl AccessMode {
    pub const READ: Self = Self { read: true, write: false, append: false };
}

/// The flags with which a guest opens a path.
#[derive(Clone, Copy, Debug)]
pub struct OpenRequest {
    pub access: AccessMode,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    /// Whether the path must be a folder.
    pub folder: bool,
}

/// The metadata of a file or folder.
pub struct Stat {
    pub kind: InodeKind,
    pub size: u64,
    /// The inode number that the guest sees.
    pub serial: u64,
}

/// One item in the listing of a folder.
pub struct FolderEntry {
    pub name: String,
    pub stat: Stat,
}

/// What an inode holds.
enum InodeContents {
    /// A read-only file, whose bytes all instances share.
    Shared(Blob),
    /// A writable file below `/tmp`.
    Writable(Vec<u8>),
    /// The file `/dev/candidate`.
    Device,
    /// A folder, which is read-only if it has a `shared` tree. That tree's entries get inodes only when the guest
    /// reaches them.
    Folder { children: BTreeMap<String, Inode>, shared: Option<Tree> },
}

/// The record of one file or folder in the inode table.
struct InodeData {
    contents: InodeContents,
    /// This is `None` once the file or folder is removed. The inode lives on while a descriptor has it open.
    parent: Option<Inode>,
    /// How many descriptors have this inode open.
    open_count: u32,
}

/// One instance's file system.
pub struct VirtualFiles {
    root: Tree,
    has_device: bool,
    /// The inode table, which stays empty until the guest first uses a file.
    inodes: Vec<InodeData>,
    unused: Vec<Inode>,
    account: Arc<UsageAccount>,
    tmp_bytes: u64,
}

impl VirtualFiles {
    pub const ROOT: Inode = Inode(0);

    pub fn new(root: Tree, account: Arc<UsageAccount>, has_device: bool) -> Self {
        Self { root, has_device, inodes: Vec::new(), unused: Vec::new(), account, tmp_bytes: 0 }
    }

    /// Counts a new descriptor for `inode`.
    pub fn retain(&mut self, inode: Inode) {
        if inode != Self::ROOT {
            self.inode_data(inode).open_count += 1;
        }
    }

    /// Counts a closed descriptor for `inode`, and frees a removed file when its last descriptor is closed.
    pub fn release(&mut self, inode: Inode) {
        if inode != Self::ROOT {
            self.inode_data(inode).open_count -= 1;
            self.free_if_unreachable(inode);
        }
    }

    pub fn is_device(&mut self, inode: Inode) -> bool {
        matches!(self.inode_data(inode).contents, InodeContents::Device)
    }

    pub fn contents(&mut self, inode: Inode) -> Result<&[u8]> {
        match &self.inode_data(inode).contents {
            InodeContents::Shared(blob) => Ok(blob.bytes()),
            InodeContents::Writable(bytes) => Ok(bytes),
            InodeContents::Device => Ok(&[]),
            InodeContents::Folder { .. } => Err(Errno::IsDirectory),
        }
    }

    pub fn stat(&mut self, inode: Inode) -> Stat {
        let (kind, size) =
            self.contents(inode).map_or((InodeKind::Folder, 0), |bytes| (InodeKind::File, bytes.len() as u64));
        Stat { kind, size, serial: u64::from(inode.0) + 1 }
    }

    pub fn find(&mut self, base: Inode, path: &str) -> Result<Inode> {
        let (folder, name) = self.locate(base, path)?;
        let inode = self.child(folder, name)?.ok_or(Errno::NoEntry)?;
        if path.ends_with('/') && self.stat(inode).kind == InodeKind::File {
            return Err(Errno::NotDirectory);
        }
        Ok(inode)
    }

    pub fn open(&mut self, base: Inode, path: &str, options: OpenRequest) -> Result<Inode> {
        let inode = match self.find(base, path) {
            Ok(_) if options.create && options.exclusive => return Err(Errno::Exists),
            Err(Errno::NoEntry) if options.create && !options.folder && !path.ends_with('/') => {
                self.create(base, path, InodeContents::Writable(Vec::new()))?
            }
            found => found?,
        };
        let changes = options.access.write || options.truncate;
        match self.inode_data(inode).contents {
            InodeContents::Folder { .. } if changes => return Err(Errno::IsDirectory),
            InodeContents::Folder { .. } => {}
            _ if options.folder => return Err(Errno::NotDirectory),
            InodeContents::Shared(_) if changes => return Err(Errno::ReadOnly),
            InodeContents::Writable(_) if options.truncate => self.resize(inode, 0)?,
            _ => {}
        }
        Ok(inode)
    }

    pub fn write(&mut self, inode: Inode, start: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let end = start.saturating_add(bytes.len() as u64);
        if end > self.contents(inode)?.len() as u64 {
            self.resize(inode, end)?;
        }
        self.writable_bytes(inode)?[start as usize..end as usize].copy_from_slice(bytes);
        Ok(())
    }

    pub fn resize(&mut self, inode: Inode, size: u64) -> Result<()> {
        let old = self.writable_bytes(inode)?.len() as u64;
        self.take_quota(size.saturating_sub(old))?;
        self.return_quota(old.saturating_sub(size));
        let bytes = self.writable_bytes(inode)?;
        bytes.resize(size as usize, 0);
        if size < old {
            bytes.shrink_to_fit();
        }
        Ok(())
    }

    pub fn create_folder(&mut self, base: Inode, path: &str) -> Result<()> {
        self.create(base, path, InodeContents::Folder { children: BTreeMap::new(), shared: None }).map(drop)
    }

    pub fn remove(&mut self, base: Inode, path: &str, kind: InodeKind) -> Result<()> {
        let inode = self.find(base, path)?;
        let (folder, name) = self.locate(base, path)?;
        self.unlink(folder, name, inode, kind)
    }

    pub fn rename(&mut self, from: (Inode, &str), to: (Inode, &str)) -> Result<()> {
        let inode = self.find(from.0, from.1)?;
        let (old_folder, old_name) = self.locate(from.0, from.1)?;
        let (new_folder, new_name) = self.locate(to.0, to.1)?;
        self.writable_children(old_folder, old_name)?;
        self.writable_children(new_folder, new_name)?;
        let mut ancestor = new_folder;
        while ancestor != Self::ROOT {
            if ancestor == inode {
                return Err(Errno::Invalid);
            }
            ancestor = self.inode_data(ancestor).parent.ok_or(Errno::NoEntry)?;
        }
        match self.child(new_folder, new_name)? {
            Some(same) if same == inode => return Ok(()),
            Some(replaced) => {
                let kind = self.stat(inode).kind;
                self.unlink(new_folder, new_name, replaced, kind)?;
            }
            None => {}
        }
        self.writable_children(old_folder, old_name)?.remove(old_name);
        self.writable_children(new_folder, new_name)?.insert(new_name.to_owned(), inode);
        self.inode_data(inode).parent = Some(new_folder);
        Ok(())
    }

    /// Returns the first entry of `folder` whose name sorts after `name`.
    pub fn entry_after(&mut self, folder: Inode, name: &str) -> Result<Option<FolderEntry>> {
        let InodeContents::Folder { children, shared } = &self.inode_data(folder).contents else {
            return Err(Errno::NotDirectory);
        };
        let later = (Bound::Excluded(name), Bound::Unbounded);
        let reached = children.range::<str, _>(later).next().map(|(name, _)| name);
        let shared = shared.as_ref().and_then(|tree| tree.entries().range::<str, _>(later).next());
        let Some(name) = reached.into_iter().chain(shared.map(|(name, _)| name)).min().cloned() else {
            return Ok(None);
        };
        let inode = self.child(folder, &name)?.ok_or(Errno::NoEntry)?;
        Ok(Some(FolderEntry { name, stat: self.stat(inode) }))
    }

    fn inode_data(&mut self, inode: Inode) -> &mut InodeData {
        if self.inodes.is_empty() {
            self.mount();
        }
        &mut self.inodes[inode.0 as usize]
    }

    fn mount(&mut self) {
        let folder = |shared| InodeContents::Folder { children: BTreeMap::new(), shared };
        self.inodes.push(InodeData {
            contents: folder(Some(self.root.clone())),
            parent: Some(Self::ROOT),
            open_count: 0,
        });
        self.link(Self::ROOT, "tmp", folder(None));
        if self.has_device {
            let devices = self.link(Self::ROOT, "dev", folder(Some(Tree::default())));
            self.link(devices, "candidate", InodeContents::Device);
        }
    }

    /// Resolves all but the last name of `path`, and returns the resulting folder with that last name.
    fn locate<'a>(&mut self, base: Inode, path: &'a str) -> Result<(Inode, &'a str)> {
        if path.is_empty() {
            return Err(Errno::NoEntry);
        } else if path.len() > MAX_PATH {
            return Err(Errno::NameTooLong);
        } else if path.contains('\0') {
            return Err(Errno::Invalid);
        }
        let mut folder = if path.starts_with('/') { Self::ROOT } else { base };
        let mut names = path.split('/').filter(|name| !name.is_empty());
        let last = names.next_back().unwrap_or(".");
        for name in names {
            folder = self.child(folder, name)?.ok_or(Errno::NoEntry)?;
        }
        Ok((folder, last))
    }

    fn child(&mut self, folder: Inode, name: &str) -> Result<Option<Inode>> {
        let data = self.inode_data(folder);
        let InodeContents::Folder { children, shared } = &data.contents else {
            return Err(Errno::NotDirectory);
        };
        let parent = data.parent.ok_or(Errno::NoEntry)?;
        let contents = match (name, children.get(name)) {
            (".", _) => return Ok(Some(folder)),
            ("..", _) => return Ok(Some(parent)),
            (_, Some(inode)) => return Ok(Some(*inode)),
            _ if name.len() > MAX_NAME => return Err(Errno::NameTooLong),
            _ => match shared.as_ref().and_then(|tree| tree.entries().get(name)) {
                None => return Ok(None),
                Some(TreeNode::File(blob)) => InodeContents::Shared(blob.clone()),
                Some(TreeNode::Folder(tree)) => {
                    InodeContents::Folder { children: BTreeMap::new(), shared: Some(tree.clone()) }
                }
            },
        };
        Ok(Some(self.link(folder, name, contents)))
    }

    fn create(&mut self, base: Inode, path: &str, contents: InodeContents) -> Result<Inode> {
        let (folder, name) = self.locate(base, path)?;
        if self.child(folder, name)?.is_some() {
            return Err(Errno::Exists);
        }
        self.writable_children(folder, name)?;
        self.take_quota(BYTES_PER_ENTRY)?;
        Ok(self.link(folder, name, contents))
    }

    fn link(&mut self, folder: Inode, name: &str, contents: InodeContents) -> Inode {
        let data = InodeData { contents, parent: Some(folder), open_count: 0 };
        let inode = if let Some(inode) = self.unused.pop() {
            *self.inode_data(inode) = data;
            inode
        } else {
            self.inodes.push(data);
            Inode(self.inodes.len() as u32 - 1)
        };
        if let InodeContents::Folder { children, .. } = &mut self.inode_data(folder).contents {
            children.insert(name.to_owned(), inode);
        }
        inode
    }

    fn unlink(&mut self, folder: Inode, name: &str, inode: Inode, kind: InodeKind) -> Result<()> {
        self.writable_children(folder, name)?;
        match (&self.inode_data(inode).contents, kind) {
            (InodeContents::Folder { .. }, InodeKind::File) => return Err(Errno::IsDirectory),
            (InodeContents::Folder { children, .. }, _) if !children.is_empty() => return Err(Errno::NotEmpty),
            (InodeContents::Writable(_), InodeKind::Folder) => return Err(Errno::NotDirectory),
            _ => {}
        }
        self.writable_children(folder, name)?.remove(name);
        self.inode_data(inode).parent = None;
        self.free_if_unreachable(inode);
        Ok(())
    }

    fn free_if_unreachable(&mut self, inode: Inode) {
        let data = self.inode_data(inode);
        if data.parent.is_none() && data.open_count == 0 {
            let size = self.stat(inode).size;
            self.inode_data(inode).contents = InodeContents::Writable(Vec::new());
            self.return_quota(size + BYTES_PER_ENTRY);
            self.unused.push(inode);
        }
    }

    /// Returns the entries of `folder` for editing. Fails unless the guest may add or remove `name` there.
    fn writable_children(&mut self, folder: Inode, name: &str) -> Result<&mut BTreeMap<String, Inode>> {
        match &mut self.inode_data(folder).contents {
            _ if matches!(name, "." | "..") => Err(Errno::Invalid),
            InodeContents::Folder { children, shared: None } => Ok(children),
            InodeContents::Folder { .. } => Err(Errno::ReadOnly),
            _ => Err(Errno::NotDirectory),
        }
    }

    fn writable_bytes(&mut self, inode: Inode) -> Result<&mut Vec<u8>> {
        match &mut self.inode_data(inode).contents {
            InodeContents::Writable(bytes) => Ok(bytes),
            _ => Err(Errno::ReadOnly),
        }
    }

    fn take_quota(&mut self, bytes: u64) -> Result<()> {
        if !self.account.take_tmp_space(bytes) {
            return Err(Errno::NoSpace);
        }
        self.tmp_bytes += bytes;
        Ok(())
    }

    fn return_quota(&mut self, bytes: u64) {
        self.account.return_tmp_space(bytes);
        self.tmp_bytes -= bytes;
    }
}

impl Drop for VirtualFiles {
    fn drop(&mut self) {
        self.return_quota(self.tmp_bytes);
    }
}
