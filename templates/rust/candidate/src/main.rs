//! The candidate: an insertion sort, which is easy to beat.

fn sort(numbers: &mut [i64]) {
    for end in 1..numbers.len() {
        let mut place = end;
        while place > 0 && numbers[place - 1] > numbers[place] {
            numbers.swap(place - 1, place);
            place -= 1;
        }
    }
}

/// A call brings its arguments on stdin, as in `[[3,1,2]]`, and takes its answer from stdout.
fn main() -> std::io::Result<()> {
    let arguments = std::io::read_to_string(std::io::stdin())?;
    let mut numbers: Vec<i64> = arguments.split(['[', ',', ']']).filter_map(|word| word.trim().parse().ok()).collect();
    sort(&mut numbers);
    println!("{numbers:?}");
    Ok(())
}
