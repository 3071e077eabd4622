//! The manual and the help say only what the program does.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Project, Ran, cache, sealed, source, wasmeval};

fn pages() -> Vec<(PathBuf, String)> {
    let entries = |folder| std::fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path());
    let pages = entries("docs").chain(entries("examples").map(|example| example.join("README.md")));
    let others = ["README.md", "examples/README.md", "guest-sdk/rust/README.md", "skill/SKILL.md"].map(source);
    let pages = pages.chain(others).filter(|path| path.is_file() && path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap_or_default())
}

fn help(arguments: &[&str]) -> Ran {
    Ran::of(wasmeval(&source("tests")).args(arguments).arg("--help"))
}

fn commands() -> Vec<String> {
    let help = help(&[]).stdout;
    let listed = Regex::new(r"(?m)^  ([a-z]+)  ").unwrap();
    listed.captures_iter(&help).map(|found| found[1].to_owned()).filter(|command| command != "help").collect()
}

#[test]
fn every_command_in_the_manual_and_the_help_parses() {
    let code = |(_, page): (PathBuf, String)| {
        let prose = page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let fenced = blocks(&page).filter(|(language, _)| ["sh", "console", "text", "yaml"].contains(language));
        let inline = prose.filter(|code| code.starts_with("wasmeval ")).map(|code| code.replace('\n', " "));
        inline.chain(fenced.map(|(_, block)| block.replace("\\\n", " "))).collect::<Vec<_>>().join("\n")
    };
    let examples = commands().into_iter().map(|command| help(&[&command]).stdout);
    let examples = examples.filter_map(|help| Some(help.split_once("Examples:")?.1.to_owned()));
    let text = pages().into_iter().map(code).chain(examples).collect::<Vec<_>>().join("\n");
    let command = Regex::new(r"(?m)(?:^[ $-]*|bin/|[|&*] +|run: )wasmeval +([^#<>|&\n]+)").unwrap();
    let found = command.captures_iter(&text).map(|found| shlex::split(&found[1]).expect(&found[0]));
    let found: std::collections::BTreeSet<_> = found.filter(|words| words[0] != "COMMAND").collect();
    assert!(found.len() > 80, "{found:?}");
    for words in found {
        // Help is printed only if all that precedes it was understood.
        let ran = help(&words.iter().map(|word| if word == "N" { "1" } else { word }).collect::<Vec<_>>());
        assert_eq!(ran.code, 0, "{words:?}: {}", ran.stderr);
    }
}

#[test]
fn every_command_is_in_the_manual() {
    let page = std::fs::read_to_string(source("docs/commands.md")).unwrap();
    assert!(commands().len() > 15);
    for command in commands() {
        assert!(Regex::new(&format!(r"(?m)^\| [^|]*`{command}\b")).unwrap().is_match(&page), "{command}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let (link, mut broken) = (Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap(), Vec::new());
    let has_heading = |page: &Path, wanted: &str| {
        let anchor = |line: &str| {
            let title = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
            title.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
        };
        std::fs::read_to_string(page).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
    };
    for (path, page) in pages() {
        for found in link.captures_iter(&page.split("```").step_by(2).collect::<String>()) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            if !target.exists() || found.get(2).is_some_and(|anchor| !has_heading(&target, anchor.as_str())) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// A block that starts with a file's name is that file. A console block is typed, and must print what it
/// shows, where `…` stands for any lines. Long figures and commit ids may differ.
#[test]
fn the_tutorial_goes_as_it_says() {
    let (page, project) = (std::fs::read_to_string(source("docs/tutorial.md")).unwrap(), Project::empty());
    let programs = Path::new(env!("CARGO_BIN_EXE_wasmeval")).parent().unwrap().display();
    let figure = Regex::new(r" +(\d[\d,]{3,}|[0-9a-f]{10})\b").unwrap();
    let mut folder = project.folder.clone();
    for (language, block) in blocks(&page) {
        if language != "console" {
            std::fs::write(folder.join(&block.lines().next().unwrap()["# ".len()..]), block).unwrap();
            continue;
        }
        for step in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let mut shell = sealed("sh", &folder);
            shell.arg("-c").arg(format!("PATH='{programs}':$PATH; {command}"));
            for role in ["AUTHOR", "COMMITTER"] {
                shell.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
            }
            let ran = Ran::of(&mut shell).exits(shown.contains("Discarded").into());
            let parts: Vec<_> = figure.replace_all(shown.trim_end(), " N").split('…').map(regex::escape).collect();
            let expected = Regex::new(&format!("(?s)^{}$", parts.join(".*"))).unwrap();
            assert!(expected.is_match(figure.replace_all(&ran.stdout, " N").trim_end()), "{command}\n{}", ran.stdout);
            folder = project.path("primes");
        }
    }
    assert_eq!(project.at("primes").json(&["verify", "--all"])["same"], 5);
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let script = Project::empty().run(&["completions", "bash"]).exits(0).stdout;
    let complete = |words: &[&str]| {
        let (line, last) = (words.join(" "), words.len());
        let ask = format!("COMP_WORDS=(wasmeval {line}); COMP_CWORD={last}; _wasmeval wasmeval {} x", words[last - 1]);
        let project = Project::empty();
        project.write("complete", format!("{script}\n{ask}; echo ${{COMPREPLY[@]}}"));
        Ran::of(sealed("bash", &project.folder).arg("complete")).exits(0).stdout
    };
    assert_eq!(complete(&["comp"]), "completions\n");
    assert_eq!(complete(&["run", "--max-r"]), "--max-runtime\n");
}

#[test]
fn the_library_example_needs_no_installed_program() {
    // A run of one test file builds no examples.
    let example = Path::new(env!("CARGO_BIN_EXE_wasmeval")).with_file_name("examples/embed");
    if !example.exists() {
        return crate::support::skip("the example is not built; `cargo test` builds it");
    }
    // With runtimes but no compiled code, it has to compile.
    let project = Project::empty();
    Ran::of(wasmeval(&project.folder).args(["runtime", "build", "python"])).exits(0);
    std::fs::create_dir(project.path("cache")).unwrap();
    std::os::unix::fs::symlink(cache().join("runtimes"), project.path("cache/runtimes")).unwrap();
    let ran = Ran::of(sealed(example.to_str().unwrap(), &project.folder).env("PATH", "").arg("cache")).exits(0);
    let lines = "^right: Ok, pass true.*\nwrong: Ok, pass false.*\nendless: OutOfFuel, pass false, 100000000 fuel\n$";
    assert!(Regex::new(lines).unwrap().is_match(&ran.stdout), "{ran:?}");
}
