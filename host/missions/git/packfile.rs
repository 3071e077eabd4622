//! Writes git's pack and index files, of version 2 and without deltas.
//!
//! libgit2 would look for deltas, and then unpack and hash every object again to index it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use git2::{ObjectType, Oid};
use sha1::{Digest, Sha1};

const HEADER_LENGTH: usize = 12;

/// Less than 2 GiB of objects.
#[derive(Default)]
pub struct Pack {
    body: Vec<u8>,
    places: Vec<PackPosition>,
}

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
            pack.push_heading(kind, bytes.len());
            encoder.write_all(bytes)?;
            pack.body.extend(encoder.reset(Vec::new())?);
            let mut crc = Crc::new();
            crc.update(&pack.body[offset..]);
            pack.places.push(PackPosition { id, crc: crc.sum(), offset });
        }
        Ok(pack)
    }

    /// The kind and four bits of the length, then seven more to a byte while the top bit is set.
    fn push_heading(&mut self, kind: ObjectType, length: usize) {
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
        self.places.extend(other.places.iter().map(|place| PackPosition { offset: start + place.offset, ..*place }));
        self.body.extend(&other.body);
    }

    /// Once this returns, the pack survives a power cut. Returns its path without the extension.
    pub fn save(&mut self, folder: &Path) -> io::Result<PathBuf> {
        let pack = with_sum([b"PACK\0\0\0\x02", &word(self.places.len())[..], &self.body].concat());
        let sum = &pack[pack.len() - Sha1::output_size()..];
        let stem = folder.join(format!("pack-{}", Oid::from_bytes(sum).map_err(io::Error::other)?));
        fs::create_dir_all(folder)?;
        // Git goes by the index, and prunes drafts of these names.
        for (extension, bytes) in [("pack", &pack), ("idx", &self.index(sum))] {
            let mut draft = tempfile::Builder::new()
                .prefix(&format!("tmp_{extension}_"))
                .permissions(Permissions::from_mode(0o444))
                .tempfile_in(folder)?;
            draft.write_all(bytes)?;
            draft.as_file().sync_data()?;
            draft.persist(stem.with_extension(extension))?;
        }
        File::open(folder)?.sync_all()?;
        Ok(stem)
    }

    fn index(&mut self, pack_sum: &[u8]) -> Vec<u8> {
        self.places.sort_unstable_by_key(|place| place.id);
        let up_to = |first: u8| self.places.partition_point(|place| place.id.as_bytes()[0] <= first);
        let mut index = b"\xfftOc\0\0\0\x02".to_vec();
        index.extend((0..=u8::MAX).map(up_to).flat_map(word));
        index.extend(self.places.iter().flat_map(|place| place.id.as_bytes()));
        index.extend(self.places.iter().flat_map(|place| place.crc.to_be_bytes()));
        index.extend(self.places.iter().flat_map(|place| word(HEADER_LENGTH + place.offset)));
        index.extend(pack_sum);
        with_sum(index)
    }
}

/// Removes a pack whose objects are all in another. If it stays, it only takes room.
pub fn retire(stem: &Path) {
    // `git maintenance` may have listed it there.
    let is_listed = ["multi-pack-index", "multi-pack-index.d"].iter().any(|list| stem.with_file_name(list).exists());
    if !is_listed {
        let _ = fs::remove_file(stem.with_extension("idx")).and_then(|()| fs::remove_file(stem.with_extension("pack")));
    }
}

fn word(number: usize) -> [u8; 4] {
    (number as u32).to_be_bytes()
}

fn with_sum(mut bytes: Vec<u8>) -> Vec<u8> {
    let sum = Sha1::digest(&bytes);
    bytes.extend(sum);
    bytes
}
