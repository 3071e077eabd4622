//! A preview 2 command.
//!
//! With an argument it is a candidate: `shout` prints its input in capitals, and `add` sums a JSON
//! array. With none it is an evaluator, which writes the `lines` of its params to `/dev/candidate`
//! and reports the replies. With `strict`, it gives up at the first failure.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};

use serde_json::{Value, json};

fn main() -> io::Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("shout") => print!("{}", io::read_to_string(io::stdin())?.to_uppercase()),
        Some("add") => println!("{}", serde_json::from_reader::<_, Vec<i64>>(io::stdin())?.iter().sum::<i64>()),
        Some(act) => println!("{}", acts::perform(act, &Value::Null)),
        None => evaluate()?,
    }
    Ok(())
}

fn evaluate() -> io::Result<()> {
    let request: Value = serde_json::from_str(&fs::read_to_string("/request.json")?)?;
    let mut writer = File::options().write(true).open("/dev/candidate")?;
    let mut reader = BufReader::new(File::open("/dev/candidate")?);
    let mut answers = Vec::new();
    for line in request["params"]["lines"].as_array().into_iter().flatten() {
        writeln!(writer, "{line}")?;
        let mut reply = String::new();
        reader.read_line(&mut reply)?;
        let reply: Value = serde_json::from_str(&reply)?;
        if request["params"]["strict"] == true && reply.get("error").is_some() {
            return Err(io::Error::other("the candidate failed"));
        }
        answers.push(reply);
    }
    println!("some chatter\n{}", json!({"pass": true, "score": request["seed"], "answers": answers}));
    Ok(())
}
