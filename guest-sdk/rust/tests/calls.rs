//! Checks how calls reach a candidate's functions, and how failures come back.

#![cfg(not(target_family = "wasm"))]

use wasmeval_guest::{Candidate, Error, Result, stand_in};

#[derive(Default)]
struct Counter(u8);

impl Counter {
    fn add(&mut self, amount: u8) -> Result<u8> {
        self.0 = self.0.checked_add(amount).ok_or("overflow")?;
        Ok(self.0)
    }

    fn crash(&mut self) {
        panic!("crashed at {}", self.0);
    }
}

wasmeval_guest::candidate!(Counter { add, crash });

#[test]
fn functions_take_from_none_to_eight_arguments() {
    let r#type = || "nullary";
    let sum = |a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8| a + b + c + d + e + f + g + h;
    stand_in!(r#type, sum);
    let mut candidate = Candidate::start();
    assert_eq!(candidate.call("type", ()), Ok("nullary".to_owned()));
    assert_eq!(candidate.call("sum", (1, 2, 3, 4, 5, 6, 7, 8)), Ok(36));
    assert!(candidate.call::<String>("type", (1,)).is_err());
}

#[test]
fn each_instance_keeps_its_own_state() {
    stand_in!(Counter { add });
    let (mut first, mut second) = (Candidate::start(), Candidate::start());
    assert_eq!(first.call("add", (2,)), Ok(2));
    assert_eq!(second.call("add", (5,)), Ok(5));
    assert_eq!(first.call("add", (2,)), Ok(4));
}

#[test]
fn an_instance_outlives_errors_but_not_a_trap() {
    stand_in!(Counter { add, crash });
    let mut candidate = Candidate::start();
    assert_eq!(candidate.call("add", (200,)), Ok(200));
    for (function, amount, complaint) in [
        ("add", 200, "overflow"),
        ("add", -1, "bad arguments for `add`"),
        ("sub", 1, "no function `sub`; it has: add, crash"),
    ] {
        let failure = candidate.call::<u8>(function, (amount,)).unwrap_err();
        assert_eq!(failure.kind, "error");
        assert!(failure.message.contains(complaint), "{failure}");
    }
    let trap = candidate.call::<()>("crash", ()).unwrap_err();
    assert_eq!((&*trap.kind, &*trap.message), ("trap", "crashed at 200"));
    assert_eq!(candidate.call::<u8>("add", (1,)), Err(trap));
}

#[test]
fn a_serializable_error_still_fails_the_call() {
    let refuse = || Err::<u8, String>("no".into());
    stand_in!(refuse);
    let failure = Candidate::start().call::<u8>("refuse", ()).unwrap_err();
    assert_eq!(failure.message, "no");
}

#[test]
fn an_error_knows_whether_the_candidate_caused_it() {
    let failure = Candidate::start().call::<()>("f", ()).unwrap_err();
    assert_eq!(failure.kind, "invalid_guest");
    assert_eq!(Error::from(failure.to_string()).candidate_error(), None);
    assert_eq!(Error::from(failure.clone()).candidate_error(), Some(&failure));
}
