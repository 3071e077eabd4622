//! Answers one call: two strands on stdin, as in `["GAT","GCT"]`, and their distance on stdout.

mod distance;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = std::io::read_to_string(std::io::stdin())?;
    let [_, from, _, to, _] = arguments.split('"').collect::<Vec<_>>()[..] else {
        return Err("expected two strings".into());
    };
    println!("{}", distance::distance(from.as_bytes(), to.as_bytes()));
    Ok(())
}
