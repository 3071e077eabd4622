//! The virtual operating system behind both WASI previews: descriptors, files, output streams and randomness.
//!
//! Nothing here touches the real machine or blocks. This file holds the descriptor table, and charges the guest's meter
//! for the work, mostly at the prices in `sandbox/fuel.rs`. `files` holds the file system, and `device` the file
//! `/dev/candidate`.

mod device;
mod files;
mod output;
mod random;

use device::CandidateDevice;
use files::VirtualFiles;
pub use files::{AccessMode, FolderEntry, Inode, InodeKind, OpenRequest, Stat};
pub use output::CapturedOutput;
pub use random::RandomKey;
use random::RandomStream;

use super::limits::{MAX_HANDLES, MAX_MESSAGE};
use super::{Attachment, FuelMeter, InstanceSetup, fuel};

/// The time of day at which every guest starts: 2024-01-01 00:00:00 UTC, in seconds.
pub const BOOT_TIME: u64 = 1_704_067_200;

/// The most bytes that one read returns. Guests read again to get the rest.
const MAX_READ: usize = 1 << 20;

/// The POSIX errors that the virtual system can return. Each WASI preview maps them to its own codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    BadDescriptor,
    Exists,
    Fault,
    IllegalBytes,
    Invalid,
    IsDirectory,
    NameTooLong,
    NoEntry,
    NoSpace,
    NotDirectory,
    NotEmpty,
    NotSeekable,
    ReadOnly,
    TooManyOpen,
    Unsupported,
}

pub type Result<T> = std::result::Result<T, Errno>;

/// What a descriptor stands for.
pub enum Descriptor {
    Stdin,
    Stdout,
    Stderr,
    Open(OpenFile),
    /// A timer that is ready at this instant of the virtual clock.
    Timer(u64),
}

/// An open file or folder.
pub struct OpenFile {
    pub inode: Inode,
    pub access: AccessMode,
    /// A byte offset in a file, or the number of entries listed from a folder.
    pub position: u64,
    /// The name of the entry that was listed last. Resuming from a name stays correct while entries are added or
    /// removed.
    last_listed: String,
}

/// Everything that one instance can see of an operating system.
pub struct VirtualSystem {
    pub meter: FuelMeter,
    pub arguments: Vec<String>,
    pub stdout: CapturedOutput,
    pub stderr: CapturedOutput,
    pub attachment: Option<Box<dyn Attachment>>,
    pub files: VirtualFiles,
    stdin: std::io::Cursor<Vec<u8>>,
    device: CandidateDevice,
    random: RandomStream,
    descriptors: Vec<Option<Descriptor>>,
    /// The numbers of closed descriptors, which are reused first.
    closed: Vec<u32>,
}

impl VirtualSystem {
    /// The descriptor of `/`, after the three standard streams.
    pub const ROOT: u32 = 3;

    pub fn new(setup: InstanceSetup, meter: FuelMeter) -> Self {
        let root =
            OpenFile { inode: VirtualFiles::ROOT, access: AccessMode::READ, position: 0, last_listed: String::new() };
        let standard = [Descriptor::Stdin, Descriptor::Stdout, Descriptor::Stderr, Descriptor::Open(root)];
        Self {
            meter,
            arguments: setup.arguments,
            stdout: setup.stdout,
            stderr: CapturedOutput::log(),
            files: VirtualFiles::new(setup.files, setup.account, setup.attachment.is_some()),
            attachment: setup.attachment,
            stdin: std::io::Cursor::new(setup.stdin),
            device: CandidateDevice::default(),
            random: RandomStream::new(setup.random),
            descriptors: standard.into_iter().map(Some).collect(),
            closed: Vec::new(),
        }
    }

    pub fn add(&mut self, descriptor: Descriptor) -> Result<u32> {
        let number = match self.closed.pop() {
            Some(number) => number,
            // The cap is twice `MAX_HANDLES`, so that a component hits that limit first and gets its clearer message.
            None if self.descriptors.len() >= 2 * MAX_HANDLES => return Err(Errno::TooManyOpen),
            None => {
                self.descriptors.push(None);
                self.descriptors.len() as u32 - 1
            }
        };
        if let Descriptor::Open(open) = &descriptor {
            self.files.retain(open.inode);
        }
        self.descriptors[number as usize] = Some(descriptor);
        Ok(number)
    }

    pub fn add_open(&mut self, inode: Inode, access: AccessMode, position: u64) -> Result<u32> {
        self.add(Descriptor::Open(OpenFile { inode, access, position, last_listed: String::new() }))
    }

    pub fn close(&mut self, number: u32) -> Result<()> {
        let descriptor = self.descriptors.get_mut(number as usize).and_then(Option::take);
        if let Descriptor::Open(open) = descriptor.ok_or(Errno::BadDescriptor)? {
            self.files.release(open.inode);
        }
        self.closed.push(number);
        Ok(())
    }

    /// Moves the descriptor `from` to the number `to`, and closes the descriptor that had that number.
    pub fn renumber(&mut self, from: u32, to: u32) -> Result<()> {
        self.descriptor(from)?;
        self.descriptor(to)?;
        self.descriptors.swap(from as usize, to as usize);
        if from == to { Ok(()) } else { self.close(from) }
    }

    pub fn descriptor(&mut self, number: u32) -> Result<&mut Descriptor> {
        self.descriptors.get_mut(number as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    /// Returns the open file or folder behind a descriptor.
    pub fn open_file(&mut self, number: u32) -> Result<&mut OpenFile> {
        match self.descriptor(number)? {
            Descriptor::Open(open) => Ok(open),
            _ => Err(Errno::NotSeekable),
        }
    }

    /// Returns the folder that `path` is relative to, and charges the fuel for walking the path.
    fn base(&mut self, number: u32, path: &str) -> Result<Inode> {
        self.meter.charge(8 * path.len() as u64);
        self.open_file(number).map(|open| open.inode).map_err(|_| Errno::BadDescriptor)
    }

    pub fn open_root(&mut self) -> Result<u32> {
        self.add_open(VirtualFiles::ROOT, AccessMode::READ, 0)
    }

    pub fn open_at(&mut self, folder: u32, path: &str, options: OpenRequest) -> Result<u32> {
        let base = self.base(folder, path)?;
        let inode = self.files.open(base, path, options)?;
        self.add_open(inode, options.access, 0)
    }

    pub fn stat(&mut self, number: u32) -> Result<Stat> {
        let inode = self.open_file(number)?.inode;
        Ok(self.files.stat(inode))
    }

    pub fn stat_at(&mut self, folder: u32, path: &str) -> Result<Stat> {
        let base = self.base(folder, path)?;
        self.files.find(base, path).map(|inode| self.files.stat(inode))
    }

    pub fn create_folder_at(&mut self, folder: u32, path: &str) -> Result<()> {
        let base = self.base(folder, path)?;
        self.files.create_folder(base, path)
    }

    pub fn remove_at(&mut self, folder: u32, path: &str, kind: InodeKind) -> Result<()> {
        let base = self.base(folder, path)?;
        self.files.remove(base, path, kind)
    }

    pub fn rename_at(&mut self, from: (u32, &str), to: (u32, &str)) -> Result<()> {
        let (from, to) = ((self.base(from.0, from.1)?, from.1), (self.base(to.0, to.1)?, to.1));
        self.files.rename(from, to)
    }

    /// Reads at `offset`, or else at the descriptor's position. An empty result means the end of the file.
    pub fn read(&mut self, number: u32, wanted: u64, offset: Option<u64>) -> Result<Vec<u8>> {
        let wanted = wanted.min(MAX_READ as u64) as usize;
        let descriptor = self.descriptors.get_mut(number as usize).and_then(Option::as_mut);
        let bytes = match descriptor {
            Some(Descriptor::Stdin) if offset.is_none() => {
                let bytes = slice(self.stdin.get_ref(), self.stdin.position(), wanted).to_vec();
                self.stdin.set_position(self.stdin.position() + bytes.len() as u64);
                bytes
            }
            Some(Descriptor::Open(open)) if self.files.is_device(open.inode) => self.device.read(wanted),
            Some(Descriptor::Open(open)) if open.access.read => {
                let bytes = slice(self.files.contents(open.inode)?, offset.unwrap_or(open.position), wanted);
                if offset.is_none() {
                    open.position += bytes.len() as u64;
                }
                bytes.to_vec()
            }
            _ => return Err(Errno::BadDescriptor),
        };
        self.meter.charge_bytes(bytes.len());
        Ok(bytes)
    }

    /// Writes all of `bytes` at `offset`, or else at the descriptor's position.
    pub fn write(&mut self, number: u32, bytes: &[u8], offset: Option<u64>) -> Result<()> {
        self.meter.charge_bytes(bytes.len());
        match self.descriptors.get_mut(number as usize).and_then(Option::as_mut) {
            Some(Descriptor::Stdout) => self.stdout.write(bytes),
            Some(Descriptor::Stderr) => self.stderr.write(bytes),
            Some(Descriptor::Open(open)) if self.files.is_device(open.inode) => {
                let attachment = self.attachment.as_deref_mut().ok_or(Errno::BadDescriptor)?;
                if let Err(stop) = self.device.write(bytes, attachment, &mut self.meter) {
                    self.meter.stop = Some(stop);
                    return Err(Errno::Invalid);
                }
            }
            Some(Descriptor::Open(open)) if open.access.write => {
                let size = self.files.contents(open.inode)?.len() as u64;
                let start = offset.unwrap_or(if open.access.append { size } else { open.position });
                self.files.write(open.inode, start, bytes)?;
                self.meter.charge(start.saturating_sub(size));
                if offset.is_none() {
                    open.position = start + bytes.len() as u64;
                }
            }
            _ => return Err(Errno::BadDescriptor),
        }
        Ok(())
    }

    pub fn set_size(&mut self, number: u32, size: u64) -> Result<()> {
        let open = self.open_file(number)?;
        let inode = open.access.write.then_some(open.inode).ok_or(Errno::BadDescriptor)?;
        self.files.resize(inode, size)?;
        self.meter.charge(size);
        Ok(())
    }

    /// Returns the folder's next entry without advancing. [`VirtualSystem::consume_entry`] advances past it.
    pub fn peek_entry(&mut self, number: u32) -> Result<Option<FolderEntry>> {
        let Some(Some(Descriptor::Open(open))) = self.descriptors.get(number as usize) else {
            return Err(Errno::BadDescriptor);
        };
        self.meter.charge(fuel::HOST_CALL);
        self.files.entry_after(open.inode, &open.last_listed)
    }

    pub fn consume_entry(&mut self, number: u32, entry: &FolderEntry) -> Result<()> {
        let open = self.open_file(number)?;
        open.last_listed.clone_from(&entry.name);
        open.position += 1;
        Ok(())
    }

    /// Moves a folder's listing to the entry with this index.
    pub fn seek_entry(&mut self, number: u32, index: u64) -> Result<()> {
        let open = self.open_file(number)?;
        if open.position > index {
            open.position = 0;
            open.last_listed.clear();
        }
        while self.open_file(number)?.position < index
            && let Some(entry) = self.peek_entry(number)?
        {
            self.consume_entry(number, &entry)?;
        }
        Ok(())
    }

    pub fn random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        if count > MAX_MESSAGE as u64 {
            return Err(Errno::Invalid);
        }
        self.meter.charge(count * fuel::RANDOM_BYTE);
        Ok(self.random.bytes(count as usize))
    }
}

fn slice(bytes: &[u8], start: u64, length: usize) -> &[u8] {
    let rest = &bytes[start.min(bytes.len() as u64) as usize..];
    &rest[..length.min(rest.len())]
}
