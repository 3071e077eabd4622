//! Checks the candidate's `distance` on new strands, and scores it by the fuel that it burns.

use std::error::Error;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Write};

/// The short ones, and those around a word's width, catch mistakes. The long ones make the score.
const LENGTHS: [usize; 10] = [0, 1, 2, 63, 64, 65, 129, 700, 850, 1000];

fn main() -> Result<(), Box<dyn Error>> {
    let mut candidate = BufReader::new(File::options().read(true).write(true).open("/dev/candidate")?);
    let mut dice = Dice::default();
    let mut fuel = 0;
    for length in LENGTHS {
        let from = dice.strand(length);
        let unrelated_length = dice.below(length + 2).min(1000);
        for to in [dice.strand(unrelated_length), dice.mutated(&from)] {
            let call = format!(r#"{{"call":"distance","args":["{from}","{to}"]}}"#);
            writeln!(candidate.get_mut(), "{call}")?;
            let mut reply = String::new();
            candidate.read_line(&mut reply)?;
            // Exiting with an error right after the candidate has failed puts the blame on it.
            let (answer, cost) = parse_reply(&reply).ok_or(reply.as_str())?;
            if answer.parse() != Ok(distance(from.as_bytes(), to.as_bytes())) {
                let feedback = format!("The distance of strands of {length} and {} letters is wrong.", to.len());
                println!(r#"{{"pass":false,"feedback":"{feedback}"}}"#);
                return Ok(());
            }
            fuel += cost;
        }
    }
    println!(r#"{{"pass":true,"score":{fuel}}}"#);
    Ok(())
}

/// Splits `{"ok":ANSWER,"fuel":N}`. It is the last `fuel` that the host wrote.
fn parse_reply(reply: &str) -> Option<(&str, u64)> {
    let (answer, fuel) = reply.trim_end().strip_prefix(r#"{"ok":"#)?.rsplit_once(r#","fuel":"#)?;
    Some((answer, fuel.strip_suffix('}')?.parse().ok()?))
}

fn distance(from: &[u8], to: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for letter in from {
        let mut diagonal = row[0];
        row[0] += 1;
        for (column, other) in to.iter().enumerate() {
            let best = (diagonal + usize::from(letter != other)).min(row[column] + 1).min(row[column + 1] + 1);
            diagonal = std::mem::replace(&mut row[column + 1], best);
        }
    }
    row[to.len()]
}

/// The hasher's keys follow from the mission's seed, which the candidate never sees.
#[derive(Default)]
struct Dice {
    hasher: RandomState,
    throws: u64,
}

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.throws += 1;
        (self.hasher.hash_one(self.throws) % bound as u64) as usize
    }

    fn letter(&mut self) -> char {
        ['A', 'C', 'G', 'T'][self.below(4)]
    }

    fn strand(&mut self, length: usize) -> String {
        (0..length).map(|_| self.letter()).collect()
    }

    fn mutated(&mut self, strand: &str) -> String {
        let letters = strand.chars().flat_map(|letter| match self.below(30) {
            0 => vec![],
            1 => vec![self.letter()],
            2 => vec![letter, self.letter()],
            _ => vec![letter],
        });
        letters.take(1000).collect()
    }
}
