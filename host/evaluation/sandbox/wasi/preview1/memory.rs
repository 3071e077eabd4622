//! Checked access to a core module's memory.

use crate::sandbox::system::{Errno, Result};

/// The most buffers in one read or write, like POSIX's `IOV_MAX`.
const MAX_BUFFERS: u32 = 1024;

/// A core module's linear memory. An access out of bounds returns [`Errno::Fault`].
pub struct GuestMemory<'a>(pub &'a mut [u8]);

impl GuestMemory<'_> {
    pub fn bytes(&self, address: u32, length: u32) -> Result<&[u8]> {
        self.0.get(address as usize..address as usize + length as usize).ok_or(Errno::Fault)
    }

    pub fn text(&self, address: u32, length: u32) -> Result<&str> {
        // No valid path is this long, and the guest would not be charged for checking its encoding.
        if length > 1 << 16 {
            return Err(Errno::NameTooLong);
        }
        str::from_utf8(self.bytes(address, length)?).map_err(|_| Errno::IllegalBytes)
    }

    pub fn put(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        let target = self.0.get_mut(address as usize..address as usize + bytes.len()).ok_or(Errno::Fault)?;
        target.copy_from_slice(bytes);
        Ok(())
    }

    pub fn put_size(&mut self, address: u32, size: usize) -> Result<()> {
        self.put(address, &u32::try_from(size).map_err(|_| Errno::Invalid)?.to_le_bytes())
    }

    /// Reads the addresses and lengths from an array of `iovec`.
    pub fn buffers(&self, address: u32, count: u32) -> Result<Vec<(u32, u32)>> {
        if count > MAX_BUFFERS {
            return Err(Errno::Invalid);
        }
        let (vectors, _) = self.bytes(address, count * 8)?.as_chunks::<8>();
        Ok(vectors.iter().map(|vector| (field(vector, 0, 4) as u32, field(vector, 4, 4) as u32)).collect())
    }
}

/// Reads the little-endian number of `width` bytes at `offset` in a C struct.
pub fn field(record: &[u8], offset: usize, width: usize) -> u64 {
    record[offset..offset + width].iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Encodes a C struct in which each field takes eight bytes.
pub fn record(fields: &[u64]) -> Vec<u8> {
    fields.iter().flat_map(|field| field.to_le_bytes()).collect()
}
