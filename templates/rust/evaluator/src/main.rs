//! Checks the candidate's `sort`, and scores it by the fuel that it burns.

use std::error::Error;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Write};

fn main() -> Result<(), Box<dyn Error>> {
    let mut candidate = BufReader::new(File::options().read(true).write(true).open("/dev/candidate")?);
    // Its keys follow from the mission's seed, which the candidate never sees.
    let random = RandomState::new();
    let mut fuel = 0;
    for length in [0, 1, 10, 500] {
        let mut numbers: Vec<u64> = (0..length).map(|index| random.hash_one((length, index)) % 1000).collect();
        let call = format!(r#"{{"call":"sort","args":[{numbers:?}]}}"#);
        writeln!(candidate.get_mut(), "{call}")?;
        let mut reply = String::new();
        candidate.read_line(&mut reply)?;
        // Exiting with an error right after the candidate has failed puts the blame on it.
        let (answer, cost) = parse_reply(&reply).ok_or(reply.as_str())?;
        numbers.sort_unstable();
        if answer.replace(' ', "") != format!("{numbers:?}").replace(' ', "") {
            println!(r#"{{"pass":false,"feedback":"A list of {length} numbers came back wrong."}}"#);
            return Ok(());
        }
        fuel += cost;
    }
    println!(r#"{{"pass":true,"score":{fuel}}}"#);
    Ok(())
}

/// Splits `{"ok":ANSWER,"fuel":N}`. It is the last `fuel` that the host wrote.
fn parse_reply(reply: &str) -> Option<(&str, u64)> {
    let (answer, fuel) = reply.trim_end().strip_prefix(r#"{"ok":"#)?.rsplit_once(r#","fuel":"#)?;
    Some((answer, fuel.strip_suffix('}')?.parse().ok()?))
}
