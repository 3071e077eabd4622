//! Implements `/dev/candidate`, a file that answers each line written to it with a line to read.

use std::collections::VecDeque;

use crate::sandbox::{Attachment, FuelMeter, GuestFailure, GuestStop, MAX_MESSAGE, Outcome};

/// The buffers of `/dev/candidate`. The instance's [`Attachment`] supplies the replies.
#[derive(Default)]
pub struct CandidateDevice {
    unfinished_line: Vec<u8>,
    unread: VecDeque<u8>,
}

impl CandidateDevice {
    pub fn write(
        &mut self,
        bytes: &[u8],
        attachment: &mut dyn Attachment,
        meter: &mut FuelMeter,
    ) -> Result<(), GuestStop> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.unfinished_line.len() + piece.len() > MAX_MESSAGE {
                return Err(GuestFailure::oversized().into());
            }
            self.unfinished_line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                break;
            }
            let line = std::mem::take(&mut self.unfinished_line);
            if line.trim_ascii().is_empty() {
                continue;
            }
            if self.unread.len() > MAX_MESSAGE {
                let message = format!("left more than {} MiB unread in /dev/candidate", MAX_MESSAGE >> 20);
                return Err(Outcome::Trap.because(message).into());
            }
            // One write may hold millions of lines, so the wall clock is checked for each line.
            meter.account.check()?;
            self.unread.extend(attachment.exchange(&line, meter)?);
            self.unread.push_back(b'\n');
        }
        Ok(())
    }

    pub fn read(&mut self, wanted: usize) -> Vec<u8> {
        self.unread.drain(..wanted.min(self.unread.len())).collect()
    }
}
