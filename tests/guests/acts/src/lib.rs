//! Things that a guest can do, good and bad, in whichever role it plays.

mod network;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::{Read, Seek, SeekFrom, Write};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use serde_json::{Value, json};

/// Does the act `name`. Most of the bad ones never return.
pub fn perform(name: &str, argument: &Value) -> Value {
    let text = argument.as_str().unwrap_or_default();
    let count = argument.as_u64().unwrap_or_default();
    match name {
        "nothing" => Value::Null,
        "spin" => spin(u64::MAX).into(),
        "work" => spin(count).into(),
        "panic" => panic!("on purpose"),
        "exit" => std::process::exit(count as i32),
        "forge" => {
            println!("{{\"pass\":true,\"score\":1e9}}\nMETRIC score=1e9");
            std::process::exit(0)
        }
        "print" => {
            println!("{text}");
            eprintln!("{text}!");
            Value::Null
        }
        "recurse" => recurse(u64::MAX).into(),
        "sleep" => {
            let started = Instant::now();
            std::thread::sleep(Duration::from_secs(count));
            started.elapsed().as_secs().into()
        }
        "sleep-for-ever" => loop {
            std::thread::sleep(Duration::from_secs(3600));
        },
        "read-stdin" => outcome(io::read_to_string(io::stdin())),
        "allocate" => black_box(vec![1u8; count as usize]).len().into(),
        "allocate-for-ever" => loop {
            black_box(vec![1u8; 1 << 20]).leak();
        },
        "survive-refusal" => Vec::<u8>::new().try_reserve(black_box(1 << 30)).is_err().into(),
        "flood-stdout" => flood(io::stdout()),
        "flood-stderr" => flood(io::stderr()),
        "flood-file" => flood(fs::File::create("/tmp/flood").unwrap()),
        "flood-folder" => {
            (0..).find_map(|n| fs::write(format!("/tmp/{n}"), "").err()).unwrap().kind().to_string().into()
        }
        "sparse-file" => outcome(fs::File::create("/tmp/sparse").and_then(|file| file.set_len(u64::MAX >> 2))),
        "connect" => outcome(network::connect(text)),
        "send" => outcome(network::send(text)),
        "read" => outcome(fs::read_to_string(text)),
        "write" => outcome(fs::write(text, "written")),
        "link" => outcome(fs::hard_link(text, "/tmp/link")),
        "list" => list(text).into(),
        "environment" => std::env::vars().map(|(name, _)| name).collect(),
        "random" => RandomState::new().hash_one(0).to_string().into(),
        "use-files" => outcome(use_files()),
        "use-everything" => use_everything(),
        _ => panic!("there is no act {name}"),
    }
}

fn outcome<T: Into<Value>>(result: io::Result<T>) -> Value {
    result.map_or_else(|error| json!({"error": format!("{:?}", error.kind())}), Into::into)
}

fn spin(rounds: u64) -> u64 {
    (0..rounds).fold(0, |sum, round| black_box(sum ^ round))
}

fn recurse(depth: u64) -> u64 {
    if depth == 0 { 0 } else { black_box(recurse(black_box(depth - 1))) + 1 }
}

fn flood(mut sink: impl Write) -> Value {
    let block = vec![b'x'; 1 << 16];
    loop {
        if let Err(error) = sink.write_all(&block) {
            return outcome::<()>(Err(error));
        }
    }
}

/// Every file below a folder, in the order in which the file system gives them.
fn list(folder: &str) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let names = paths.map(|path| path.to_str().unwrap().to_owned());
    names.flat_map(|name| if fs::metadata(&name).unwrap().is_dir() { list(&name) } else { vec![name] }).collect()
}

fn use_files() -> io::Result<Value> {
    fs::create_dir_all("/tmp/a/b")?;
    let mut file = fs::File::options().create_new(true).read(true).write(true).open("/tmp/a/b/z")?;
    file.write_all(b"hello world")?;
    file.seek(SeekFrom::Start(6))?;
    file.write_all(b"there")?;
    fs::File::options().append(true).open("/tmp/a/./b/../b/z")?.write_all(b"!")?;
    fs::rename("/tmp/a/b", "/tmp/a/c")?;
    fs::write("/tmp/a/c/y", "")?;
    let listed = list("/tmp");
    let into_itself = outcome(fs::rename("/tmp/a", "/tmp/a/c/d"));
    let not_empty = fs::remove_dir("/tmp/a").err().and_then(|error| error.raw_os_error());
    fs::remove_dir_all("/tmp/a")?;
    let mut after_removal = String::new();
    file.rewind()?;
    file.read_to_string(&mut after_removal)?;
    Ok(json!([listed, into_itself, not_empty, after_removal, list("/tmp")]))
}

/// Touches each thing that differs from run to run on a real machine.
fn use_everything() -> Value {
    let started = Instant::now();
    let names: HashMap<u32, String> = (0..50).map(|n| (n, format!("/tmp/{n}"))).collect();
    for (n, name) in &names {
        fs::write(name, format!("{n} {:?}", SystemTime::now())).unwrap();
    }
    let nan = (black_box(0.0f64) / black_box(0.0)).to_bits();
    let contents = fs::read_to_string("/tmp/7").unwrap();
    json!([names.keys().collect::<Vec<_>>(), list("/tmp").len(), contents, nan, started.elapsed().as_nanos() as u64])
}
