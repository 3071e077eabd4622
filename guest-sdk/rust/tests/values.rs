//! Checks how values are written and read between guests.

#![cfg(not(target_family = "wasm"))]

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use wasmeval_guest::{Arguments, Bytes, Candidate, CandidateError, Exit, Value, json, testing};

fn reply_with(reply: impl Fn(&[u8]) -> String + 'static) -> Candidate {
    testing::stand_in_command(move |_, input| {
        let mut exit = Exit::default();
        exit.stdout = reply(input).into();
        Ok(exit)
    });
    Candidate::start()
}

fn written(arguments: impl Arguments) -> String {
    let quote = |input: &[u8]| json!(str::from_utf8(input).unwrap()).to_string();
    reply_with(quote).call("f", arguments).unwrap()
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, CandidateError> {
    let text = text.to_owned();
    reply_with(move |_| text.clone()).call("f", ())
}

#[test]
fn arguments_are_always_an_array() {
    assert_eq!(written(()), "[]");
    assert_eq!(written(("a",)), r#"["a"]"#);
    assert_eq!(written((1, [2.5], ())), "[1,[2.5],null]");
}

#[test]
fn what_json_lacks_is_tagged() {
    assert_eq!(
        written((f64::NAN, Some(f32::INFINITY), [f64::NEG_INFINITY])),
        r#"[{"$float":"nan"},{"$float":"inf"},[{"$float":"-inf"}]]"#
    );
    assert_eq!(written((Bytes(vec![0, 255]),)), r#"[{"$bytes":"AP8="}]"#);
    assert!(read::<f64>(r#"{"$float":"nan"}"#).unwrap().is_nan());
}

#[test]
fn bytes_are_read_in_either_form() {
    for text in [r#"{"$bytes":"AP8="}"#, "[0,255]"] {
        assert_eq!(read(text), Ok(Bytes(vec![0, 255])));
        assert_eq!(read(text), Ok(vec![0_u8, 255]));
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Unit,
    Newtype(Option<f32>),
    Tuple(f64, u128),
    Struct { by_number: BTreeMap<u8, f64> },
    Buffered(Vec<Buffered>),
}

/// Serde reads such a type ahead, before it knows what it wants.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Buffered {
    Number(f64),
    Record { first: f64, second: Bytes },
    Empty {},
}

#[test]
fn nested_values_survive_a_round_trip() {
    let inf = f64::INFINITY;
    let shapes = vec![
        Shape::Unit,
        Shape::Newtype(Some(f32::NEG_INFINITY)),
        Shape::Newtype(Some(0.1)),
        Shape::Tuple(inf, u128::MAX),
        Shape::Struct { by_number: [(1, inf), (2, 0.1 + 0.2), (3, 5e-324)].into() },
        Shape::Buffered(vec![
            Buffered::Number(inf),
            Buffered::Record { first: -inf, second: Bytes(vec![7]) },
            Buffered::Empty {},
        ]),
    ];
    assert_eq!(read(&written((&shapes,))), Ok((shapes,)));
}

#[test]
fn a_value_keeps_its_tags() {
    let text = r#"[{"$float":"nan"},{"a":{"$bytes":"AP8="}}]"#;
    let values: (Value, Value) = read(text).unwrap();
    assert_eq!(written(values), text);
}

#[test]
fn a_bad_reply_is_the_candidates_error() {
    for (text, complaint) in [
        (r#"{"$float":"huge"}"#, "nan, inf or -inf"),
        (r#"{"$float":"nan","more":1}"#, "only one key"),
        (r#"{"$bytes":"!"}"#, "bad base64"),
        ("{}", "expected f64"),
        ("null", "expected f64"),
        ("1 2", "trailing characters"),
    ] {
        let failure = read::<f64>(text).unwrap_err();
        assert_eq!(failure.kind, "error");
        assert!(failure.message.contains(complaint), "{failure}");
    }
}

#[test]
#[should_panic = "cannot encode the arguments of `f`"]
fn an_argument_without_a_json_form_is_the_evaluators_fault() {
    written((BTreeMap::from([((1, 2), 3)]),));
}
