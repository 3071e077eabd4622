//! The raw protocol of `mcp`. The tests in `tests/mcp` drive its tools with the official client.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Project, wasmeval};

#[test]
fn a_mission_is_served_without_init_and_stdout_is_only_the_protocol() {
    let project = Project::scoring("");
    project.try_score("10", "baseline");
    project.write("score.txt", "12\n");
    let mut server = wasmeval(&project.folder).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |id: u32, method: &str, params: Value| -> Value {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
        }
        serde_json::from_str(&output.next().unwrap().unwrap()).unwrap()
    };

    let client = json!({"name": "test", "version": "1"});
    let hello =
        ask(1, "initialize", json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client}));
    assert_eq!(hello["result"]["serverInfo"]["name"], "wasmeval");
    assert_eq!(ask(2, "tools/call", json!({"name": "missing"}))["error"]["code"], -32602);
    let tried = ask(3, "tools/call", json!({"name": "try_experiment", "arguments": {"description": "More"}}));
    assert_eq!(tried["result"]["structuredContent"]["decision"], "keep", "{tried}");

    drop(input);
    assert!(output.next().is_none());
    assert!(server.wait().unwrap().success());
    assert_eq!(project.logged("decision"), json!(["baseline", "keep"]));
}
