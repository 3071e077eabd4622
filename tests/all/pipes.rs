//! In every native command, a pipeline fails if any of its stages fails.

use crate::support::Project;

/// A mission whose evaluator is `command`, and whose score is the time that it takes.
fn timed(command: &str) -> Project {
    let project = Project::scoring("");
    let command = toml::Value::from(command);
    project.write("wasmeval.toml", format!("evaluator.command = {command}\nscope = 'score.txt'\nmetric = 'wall_time'"));
    project
}

/// Asserts each command's exit code and its stdout.
#[track_caller]
fn assert_endings(cases: &[(&str, i32, &str)]) {
    for (command, code, printed) in cases {
        let result = timed(command).run(&["eval", "--json", "--allow-native"]).exits((*code != 0).into()).json();
        let stdout = result["printed"]["evaluator"]["stdout"].as_str().unwrap_or_default();
        assert_eq!((&result["exit_code"], stdout.trim_end()), (&(*code).into(), *printed), "{command}: {result}");
    }
}

#[test]
fn a_failure_at_any_stage_fails_the_pipeline() {
    assert_endings(&[
        ("python3 -c 'print(1); assert False' | tail -5", 1, "1"),
        ("false | yes | head -1", 1, "y"),
        ("(exit 3) | yes | head -1", 3, "y"),
        ("false 2>&1 |& cat", 1, ""),
        ("yes | head -1 | (exit 4)", 4, ""),
        ("true | (exit 141)", 141, ""),
        ("{ false | cat; } | cat", 1, ""),
        ("x=$(false | cat) && echo never", 1, ""),
        ("eval 'false | cat'", 1, ""),
        ("f() { false | cat; }; f", 1, ""),
        // `head` exits early, but that must not hide the later failure of the stage before it.
        ("sh -c 'echo a; sleep 0.2; seq 100000; exit 5' | head -1", 5, "a"),
    ]);
}

#[test]
fn a_reader_that_leaves_early_is_no_failure() {
    assert_endings(&[
        ("yes | head -1", 0, "y"),
        ("yes | cat | cat | head -1 && echo next", 0, "y\nnext"),
        ("set -eu; yes | head -1; echo next", 0, "y\nnext"),
        ("while :; do echo a; sleep 0.1; done | head -1", 0, "a"),
        ("x=\"$(yes | head -1)\" && z=`yes | head -1` && echo $x$z", 0, "yy"),
        ("if yes | grep -q y; then echo found; fi", 0, "found"),
        ("! yes | grep -q y", 1, ""),
        ("python3 -c 'for n in range(200000): print(n)' | head -1", 0, "0"),
        // Here Python exits with 1 when its pipe closes, which cannot be told from a failure of its own.
        ("python3 -u -c 'while True: print(\"a\" * 999)' | head -c 1", 1, "a"),
    ]);
}

#[test]
fn a_pipeline_counts_in_a_list_as_any_command_does() {
    assert_endings(&[
        ("false | cat && echo never", 1, ""),
        ("false | cat; echo next", 0, "next"),
        ("false | cat || echo instead", 0, "instead"),
        ("set -e; false | cat; echo never", 1, ""),
        ("set -e; { false; echo never; } | cat", 1, ""),
        ("false | cat & wait", 0, ""),
    ]);
}

#[test]
fn the_rest_of_the_shells_grammar_is_left_as_it_was() {
    assert_endings(&[
        ("echo 'a|b' \"c|d\" e\\|f $((1|2)) ${X:-g|h} $'i\\'|j' | cat # k | l", 0, "a|b c|d e|f 3 g|h i'|j"),
        ("case b in a|b) yes | head -1;; (c|d) echo no;; esac | cat", 0, "y"),
        ("[[ b =~ ^(a|b)$ ]] && ((1|2)) && x=(a b) && yes ${x[1]} | head -1", 0, "b"),
        ("cat <<'E' | tr a b\na | 'a\nE\nyes | head -1", 0, "b | 'b\ny"),
        ("x=$(cat <<-E | tr a b\n\ta\n\tE\n) && echo $x", 0, "b"),
        ("yes |\n  # why\n  head -1 \\\n | cat >| /dev/null; echo done fi }", 0, "done fi }"),
        ("for ((n = 0; n < 2; n++)); do yes $n | head -1; done | tail -1", 0, "1"),
        ("function f { yes | head -1; }; cat <(f | cat) | cat", 0, "y"),
        ("(exit 7); echo $? | cat", 0, "7"),
        ("true | (exit 2) | true; echo ${PIPESTATUS[@]}", 0, "0 2 0"),
        ("time -p yes é | head -1", 0, "é"),
    ]);
}

#[test]
fn checks_builds_setup_and_mutators_fail_before_a_pipe_too() {
    for (start, code) in [("yes", 0), ("false", 1)] {
        let pipe = format!("{start} | head -1");
        let checked = Project::scoring(&format!("[checks]\ncommand = '{pipe}'"));
        assert_eq!(checked.run(&["eval", "--json", "--allow-native"]).exits(code).json()["checks"]["pass"], code == 0);

        let built = Project::scoring(&format!("[build]\ncommand = '{pipe} > out.txt'\noutput = 'out.txt'"));
        let outcome = built.run(&["eval", "--json", "--allow-native"]).exits(code).json()["outcome"].clone();
        assert_eq!(outcome, if code == 0 { "ok" } else { "build_failed" });

        let set_up = Project::scoring(&format!("setup = '{pipe}'\n[checks]\ncommand = 'true'"));
        let log = set_up.run(&["check", "--allow-native"]).exits(code).stdout;
        assert_eq!(log.contains("`setup` exited with code 1"), code == 1, "{log}");

        let mutated = Project::scoring(&format!("[mutator]\ncommand = 'echo 11 > score.txt; {pipe}'"));
        mutated.run(&["run", "--iterations", "1", "--allow-native"]);
        assert_eq!(mutated.logged("decision")[1], if code == 0 { "keep" } else { "discard" });
    }
}
