//! The preview 1 functions for descriptors and paths.

use wasmtime::Linker;

use super::define;
use super::memory::{GuestMemory, record};
use crate::sandbox::system::{
    AccessMode, BOOT_TIME, Descriptor, Errno, InodeKind, OpenRequest, Result, Stat, VirtualSystem,
};
use crate::sandbox::{MAX_MESSAGE, StoreData};

const RIGHT_TO_READ: u64 = 1 << 1;
const RIGHT_TO_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 30) - 1;
const APPEND: u32 = 1;

pub fn link(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    link_descriptors(linker)?;
    link_paths(linker)
}

fn link_descriptors(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    define! { linker, |system, memory|
        fn fd_read(fd: u32, buffers: u32, count: u32, result: u32) {
            let size = read(system, memory, fd, &memory.buffers(buffers, count)?, None)?;
            memory.put_size(result, size)
        }
        fn fd_pread(fd: u32, buffers: u32, count: u32, offset: u64, result: u32) {
            let size = read(system, memory, fd, &memory.buffers(buffers, count)?, Some(offset))?;
            memory.put_size(result, size)
        }
        fn fd_write(fd: u32, buffers: u32, count: u32, result: u32) {
            let size = write(system, memory, fd, &memory.buffers(buffers, count)?, None)?;
            memory.put_size(result, size)
        }
        fn fd_pwrite(fd: u32, buffers: u32, count: u32, offset: u64, result: u32) {
            let size = write(system, memory, fd, &memory.buffers(buffers, count)?, Some(offset))?;
            memory.put_size(result, size)
        }
        fn fd_seek(fd: u32, offset: i64, whence: u32, result: u32) {
            memory.put(result, &seek(system, fd, offset, whence)?.to_le_bytes())
        }
        fn fd_tell(fd: u32, result: u32) { memory.put(result, &system.open_file(fd)?.position.to_le_bytes()) }
        fn fd_close(fd: u32) { system.close(fd) }
        fn fd_renumber(from: u32, to: u32) { system.renumber(from, to) }
        fn fd_fdstat_get(fd: u32, result: u32) {
            let stat = stat(system, fd)?;
            let access = match system.descriptor(fd)? {
                Descriptor::Open(open) => open.access,
                Descriptor::Stdin => AccessMode::READ,
                _ => AccessMode { read: false, write: true, append: false },
            };
            let denied = if access.read { 0 } else { RIGHT_TO_READ } | if access.write { 0 } else { RIGHT_TO_WRITE };
            let kind_and_flags = file_type(stat.as_ref()) | u64::from(access.append) << 16;
            memory.put(result, &record(&[kind_and_flags, ALL_RIGHTS & !denied, ALL_RIGHTS]))
        }
        fn fd_fdstat_set_flags(fd: u32, flags: u32) {
            if let Descriptor::Open(open) = system.descriptor(fd)? {
                open.access.append = flags & APPEND != 0;
            }
            Ok(())
        }
        fn fd_filestat_get(fd: u32, result: u32) { memory.put(result, &filestat(stat(system, fd)?.as_ref())) }
        fn fd_filestat_set_size(fd: u32, size: u64) { system.set_size(fd, size) }
        fn fd_readdir(fd: u32, buffer: u32, length: u32, cookie: u64, result: u32) {
            let entries = list(system, fd, cookie, length as usize)?;
            memory.put(buffer, &entries)?;
            memory.put_size(result, entries.len())
        }
        fn fd_prestat_get(fd: u32, result: u32) {
            // The bytes are the tag for a directory, followed by the length of the name `/`.
            let prestat = [0, 0, 0, 0, 1, 0, 0, 0];
            if fd == VirtualSystem::ROOT { memory.put(result, &prestat) } else { Err(Errno::BadDescriptor) }
        }
        fn fd_prestat_dir_name(fd: u32, buffer: u32, length: u32) {
            if fd == VirtualSystem::ROOT && length > 0 { memory.put(buffer, b"/") } else { Err(Errno::BadDescriptor) }
        }
        // These do nothing: files in memory need no syncing or advice, and all files have the same times.
        fn fd_sync(fd: u32) { system.descriptor(fd).map(drop) }
        fn fd_datasync(fd: u32) { system.descriptor(fd).map(drop) }
        fn fd_advise(fd: u32, _offset: u64, _length: u64, _advice: u32) { system.descriptor(fd).map(drop) }
        fn fd_filestat_set_times(fd: u32, _accessed: u64, _modified: u64, _flags: u32) {
            system.descriptor(fd).map(drop)
        }
        fn fd_allocate(_fd: u32, _offset: u64, _length: u64) { Err(Errno::Unsupported) }
        fn fd_fdstat_set_rights(_fd: u32, _base: u64, _inheriting: u64) { Err(Errno::Unsupported) }
    }
    Ok(())
}

fn link_paths(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    define! { linker, |system, memory|
        fn path_open(
            fd: u32, _lookup: u32, path: u32, length: u32, how: u32,
            rights: u64, _inheriting: u64, flags: u32, result: u32
        ) {
            let folder = how & 2 != 0;
            let write = rights & RIGHT_TO_WRITE != 0 && !folder;
            let access = AccessMode { read: rights & RIGHT_TO_READ != 0 || !write, write, append: flags & APPEND != 0 };
            let options =
                OpenRequest { access, folder, create: how & 1 != 0, exclusive: how & 4 != 0, truncate: how & 8 != 0 };
            let opened = system.open_at(fd, memory.text(path, length)?, options)?;
            memory.put(result, &opened.to_le_bytes())
        }
        fn path_filestat_get(fd: u32, _lookup: u32, path: u32, length: u32, result: u32) {
            let stat = system.stat_at(fd, memory.text(path, length)?)?;
            memory.put(result, &filestat(Some(&stat)))
        }
        fn path_filestat_set_times(
            fd: u32, _lookup: u32, path: u32, length: u32, _accessed: u64, _modified: u64, _flags: u32
        ) {
            system.stat_at(fd, memory.text(path, length)?).map(drop)
        }
        fn path_create_directory(fd: u32, path: u32, length: u32) {
            system.create_folder_at(fd, memory.text(path, length)?)
        }
        fn path_remove_directory(fd: u32, path: u32, length: u32) {
            system.remove_at(fd, memory.text(path, length)?, InodeKind::Folder)
        }
        fn path_unlink_file(fd: u32, path: u32, length: u32) {
            system.remove_at(fd, memory.text(path, length)?, InodeKind::File)
        }
        fn path_rename(from: u32, old: u32, old_length: u32, to: u32, new: u32, new_length: u32) {
            system.rename_at((from, memory.text(old, old_length)?), (to, memory.text(new, new_length)?))
        }
        fn path_readlink(fd: u32, path: u32, length: u32, _buffer: u32, _size: u32, _result: u32) {
            system.stat_at(fd, memory.text(path, length)?).and(Err(Errno::Invalid))
        }
        fn path_symlink(_old: u32, _old_length: u32, _fd: u32, _new: u32, _new_length: u32) { Err(Errno::Unsupported) }
        fn path_link(_from: u32, _lookup: u32, _old: u32, _old_length: u32, _to: u32, _new: u32, _new_length: u32) {
            Err(Errno::Unsupported)
        }
    }
    Ok(())
}

/// Reads once, and spreads the bytes over `buffers`.
fn read(
    system: &mut VirtualSystem,
    memory: &mut GuestMemory<'_>,
    fd: u32,
    buffers: &[(u32, u32)],
    offset: Option<u64>,
) -> Result<usize> {
    system.meter.charge_bytes(buffers.len() * 8);
    let bytes = system.read(fd, buffers.iter().map(|(_, length)| u64::from(*length)).sum(), offset)?;
    let mut rest = &bytes[..];
    for (address, length) in buffers {
        let (part, later) = rest.split_at(rest.len().min(*length as usize));
        memory.put(*address, part)?;
        rest = later;
    }
    Ok(bytes.len())
}

/// Writes at most `MAX_MESSAGE` bytes and returns the count. The guest writes the rest with another call.
fn write(
    system: &mut VirtualSystem,
    memory: &GuestMemory<'_>,
    fd: u32,
    buffers: &[(u32, u32)],
    offset: Option<u64>,
) -> Result<usize> {
    system.meter.charge_bytes(buffers.len() * 8);
    let mut written = 0;
    for (address, length) in buffers {
        let bytes = memory.bytes(*address, *length)?;
        let bytes = &bytes[..bytes.len().min(MAX_MESSAGE - written)];
        match system.write(fd, bytes, offset.map(|offset| offset.saturating_add(written as u64))) {
            Ok(()) => written += bytes.len(),
            Err(_) if written > 0 => break,
            Err(errno) => return Err(errno),
        }
    }
    Ok(written)
}

fn seek(system: &mut VirtualSystem, fd: u32, offset: i64, whence: u32) -> Result<u64> {
    let inode = system.open_file(fd)?.inode;
    let size = system.files.stat(inode).size;
    let is_device = system.files.is_device(inode);
    let open = system.open_file(fd)?;
    let base = match whence {
        // C's stdio seeks back over what it has buffered, which must not fail on the device.
        _ if is_device => return Ok(0),
        0 => 0,
        1 => open.position,
        2 => size,
        _ => return Err(Errno::Invalid),
    };
    open.position = base.checked_add_signed(offset).filter(|position| *position < 1 << 62).ok_or(Errno::Invalid)?;
    Ok(open.position)
}

/// Packs `dirent` records, starting at the entry numbered `cookie`. If they do not all fit, the last one is cut
/// off, and the full buffer tells the guest that there are more.
fn list(system: &mut VirtualSystem, fd: u32, cookie: u64, capacity: usize) -> Result<Vec<u8>> {
    system.seek_entry(fd, cookie)?;
    let mut packed = Vec::new();
    while let Some(entry) = system.peek_entry(fd)? {
        let length_and_type = entry.name.len() as u64 | file_type(Some(&entry.stat)) << 32;
        packed.extend(record(&[system.open_file(fd)?.position + 1, entry.stat.serial, length_and_type]));
        packed.extend(entry.name.bytes());
        if packed.len() > capacity {
            packed.truncate(capacity);
            break;
        }
        system.consume_entry(fd, &entry)?;
    }
    Ok(packed)
}

/// Returns a descriptor's metadata, or `None` for a standard stream.
fn stat(system: &mut VirtualSystem, fd: u32) -> Result<Option<Stat>> {
    system.descriptor(fd)?;
    Ok(system.stat(fd).ok())
}

fn file_type(stat: Option<&Stat>) -> u64 {
    match stat.map(|stat| stat.kind) {
        None => 0,
        Some(InodeKind::Folder) => 3,
        Some(InodeKind::File) => 4,
    }
}

fn filestat(stat: Option<&Stat>) -> Vec<u8> {
    let (serial, size) = stat.map_or((0, 0), |stat| (stat.serial, stat.size));
    let time = BOOT_TIME * 1_000_000_000;
    record(&[1, serial, file_type(stat), 1, size, time, time, time])
}
