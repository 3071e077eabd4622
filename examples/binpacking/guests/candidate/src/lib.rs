//! The candidate: places items as `heuristic.txt` says.

use heuristic::Packer;
use std::fs;
use wasmeval_guest::Result;

#[derive(Default)]
struct Candidate {
    /// Made by the first `begin`, which can report a bad heuristic.
    packer: Option<Packer>,
}

impl Candidate {
    fn begin(&mut self, capacity: u32, bins: u32) -> Result<()> {
        let packer = match self.packer.take() {
            Some(packer) => packer,
            None => load().map_err(|error| format!("heuristic.txt: {error}"))?,
        };
        self.packer.insert(packer).begin(capacity, bins);
        Ok(())
    }

    fn place(&mut self, item: u32) -> Result<u32, &'static str> {
        let packer = self.packer.as_mut().ok_or("call `begin` first")?;
        packer.place(item).ok_or("no bin can take this item")
    }
}

fn load() -> Result<Packer> {
    let bytes = fs::read("/candidate/heuristic.txt")?;
    // A comment in another encoding does no harm, and anything else is reported with its line.
    Ok(Packer::new(heuristic::parse(&String::from_utf8_lossy(&bytes))?))
}

wasmeval_guest::candidate!(Candidate { begin, place });
