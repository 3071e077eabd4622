//! Writes git's pack and index files, of version 2 and without deltas.
//!
//! libgit2's pack writer is too slow here: it searches for deltas, then unpacks and hashes every object to index it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use git2::{ObjectType, Oid};
use sha1::{Digest, Sha1};

const HEADER_LENGTH: usize = 12;

/// A git pack that is being built in memory. It must stay under 2 GiB, because its index has only 31-bit offsets.
#[derive(Default)]
pub struct Pack {
    body: Vec<u8>,
    positions: Vec<PackPosition>,
}

/// The location and checksum of one object in a pack, as the pack's index lists them.
#[derive(Clone, Copy)]
struct PackPosition {
    id: Oid,
    crc: u32,
    offset: usize,
}

impl Pack {
    pub fn of<'a>(objects: impl Iterator<Item = (Oid, ObjectType, &'a [u8])>) -> io::Result<Self> {
        let (mut pack, mut encoder) = (Self::default(), ZlibEncoder::new(Vec::new(), Compression::fast()));
        for (id, kind, bytes) in objects {
            let offset = pack.body.len();
            pack.push_header(kind, bytes.len());
            encoder.write_all(bytes)?;
            pack.body.extend(encoder.reset(Vec::new())?);
            let mut crc = Crc::new();
            crc.update(&pack.body[offset..]);
            pack.positions.push(PackPosition { id, crc: crc.sum(), offset });
        }
        Ok(pack)
    }

    /// Appends an object's header. The first byte has the kind and four bits of the length. Each further byte has seven
    /// more bits, and a byte's top bit says that another follows.
    fn push_header(&mut self, kind: ObjectType, length: usize) {
        let (mut byte, mut rest) = ((kind.raw() as u8) << 4 | (length & 0xf) as u8, length >> 4);
        while rest > 0 {
            self.body.push(byte | 0x80);
            (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
        }
        self.body.push(byte);
    }

    pub fn size(&self) -> usize {
        self.body.len()
    }

    /// Adds the objects of a pack that has none in common with this one.
    pub fn absorb(&mut self, other: &Self) {
        let start = self.body.len();
        self.positions.extend(
            other.positions.iter().map(|position| PackPosition { offset: start + position.offset, ..*position }),
        );
        self.body.extend(&other.body);
    }

    /// Writes the pack and its index, and returns their path without the extension. Once this returns, the pack
    /// survives a power cut.
    pub fn save(&mut self, folder: &Path) -> io::Result<PathBuf> {
        let pack = with_checksum([b"PACK\0\0\0\x02", &big_endian_u32(self.positions.len())[..], &self.body].concat());
        let sum = &pack[pack.len() - Sha1::output_size()..];
        let stem = folder.join(format!("pack-{}", Oid::from_bytes(sum).map_err(io::Error::other)?));
        fs::create_dir_all(folder)?;
        // The index is written last, because git finds a pack by its index. Git prunes leftover temporary files with
        // these prefixes.
        for (extension, bytes) in [("pack", &pack), ("idx", &self.index(sum))] {
            let mut temp = tempfile::Builder::new()
                .prefix(&format!("tmp_{extension}_"))
                .permissions(Permissions::from_mode(0o444))
                .tempfile_in(folder)?;
            temp.write_all(bytes)?;
            temp.as_file().sync_data()?;
            temp.persist(stem.with_extension(extension))?;
        }
        File::open(folder)?.sync_all()?;
        Ok(stem)
    }

    fn index(&mut self, pack_sum: &[u8]) -> Vec<u8> {
        self.positions.sort_unstable_by_key(|position| position.id);
        let up_to = |first: u8| self.positions.partition_point(|position| position.id.as_bytes()[0] <= first);
        let mut index = b"\xfftOc\0\0\0\x02".to_vec();
        index.extend((0..=u8::MAX).map(up_to).flat_map(big_endian_u32));
        index.extend(self.positions.iter().flat_map(|position| position.id.as_bytes()));
        index.extend(self.positions.iter().flat_map(|position| position.crc.to_be_bytes()));
        index.extend(self.positions.iter().flat_map(|position| big_endian_u32(HEADER_LENGTH + position.offset)));
        index.extend(pack_sum);
        with_checksum(index)
    }
}

/// Removes a pack whose objects are all in another pack. Errors are ignored, since a leftover pack only wastes space.
pub fn remove(stem: &Path) {
    // `git maintenance` may have listed the pack in a multi-pack index, and then the pack must stay.
    let is_listed = ["multi-pack-index", "multi-pack-index.d"].iter().any(|list| stem.with_file_name(list).exists());
    if !is_listed {
        let _ = fs::remove_file(stem.with_extension("idx")).and_then(|()| fs::remove_file(stem.with_extension("pack")));
    }
}

fn big_endian_u32(number: usize) -> [u8; 4] {
    (number as u32).to_be_bytes()
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let sum = Sha1::digest(&bytes);
    bytes.extend(sum);
    bytes
}
