//! Measures pairs of functions that do the same work before and after an optimisation. With no arguments, it lists the
//! pairs. With a pair's name and a number of rounds, it measures that pair.

mod measure;
mod pairs;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.is_empty() {
        for (name, kind, _) in pairs::ALL {
            println!("{name}\t{kind}");
        }
    } else if let [wanted, rounds] = arguments.as_slice()
        && let Some((.., pair)) = pairs::ALL.iter().find(|(name, ..)| name == wanted)
        && let Ok(rounds) = rounds.parse()
    {
        pair(measure::Bench { rounds });
    } else {
        eprintln!("usage: fuel-pairs [PAIR ROUNDS]");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}
