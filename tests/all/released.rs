//! What earlier releases stored opens whole, and work can go on from it.

use serde_json::Value;

use crate::support::{Project, Ran, sealed, shared, wasmeval};

/// Each archive has repositories, a folder of `reflect`'s data, and the answers that its release gave about them.
#[test]
#[ignore = "needs ../shared"]
fn every_stored_answer_is_given_again() {
    let folder = shared("released");
    for archive in std::fs::read_dir(folder).unwrap() {
        let root = Project::empty();
        Ran::of(sealed("tar", &root.folder).args(["--no-same-owner", "-xzf"]).arg(archive.unwrap().path())).exits(0);
        let cases: Vec<Value> = serde_json::from_str(&root.read("answers.json")).unwrap();
        assert!(cases.len() > 10);
        for case in cases {
            let mut command = wasmeval(&root.path(case["in"].as_str().unwrap()));
            command.args(case["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap())).arg("--json");
            let answer = Ran::of(command.env("WASMEVAL_DATA_DIR", root.path("data"))).exits(0).json();
            assert_eq!(answer, case["answer"], "{}", case["args"]);
        }
        let flags: Value = serde_json::from_str(&root.read("flags.json")).unwrap();
        for (command, flags) in flags.as_object().unwrap() {
            let help = root.run(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>()).exits(0).stdout;
            flags
                .as_array()
                .unwrap()
                .iter()
                .for_each(|flag| assert!(help.contains(flag.as_str().unwrap()), "{command} {flag}"));
        }

        let (edits, shell) = (root.at("edits"), root.at("shell"));
        edits.json(&["import", "../edits.history"]);
        assert_eq!(edits.json(&["log", "--all", "--imported"]), edits.json(&["log", "--all"]));
        shell.write("n.txt", "30\n");
        let kept = shell.json(&["try", "-m", "More", "--allow-native"]);
        assert_eq!((&kept["decision"], &kept["segment"]), (&"keep".into(), &0.into()));
        root.at("search").json(&["run", "--iterations", "1", "--new-segment"]);
    }
}
