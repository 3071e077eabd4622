//! A candidate that does what it is asked to.

use wasmeval_guest::Value;

#[derive(Default)]
struct Player {
    calls: u64,
}

impl Player {
    fn add(&mut self, a: f64, b: f64) -> f64 {
        a + b
    }

    fn echo(&mut self, value: Value) -> Value {
        value
    }

    fn count(&mut self) -> u64 {
        self.calls += 1;
        self.calls
    }

    fn raise(&mut self, message: String) -> Result<(), String> {
        Err(message)
    }

    fn act(&mut self, name: String, argument: Value) -> Value {
        acts::perform(&name, &argument)
    }
}

wasmeval_guest::candidate!(Player { add, echo, count, raise, act });
