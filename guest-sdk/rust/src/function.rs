//! Adapts Rust's typed functions and tuples to calls that carry JSON.

use crate::codec;
use serde::{Serialize, de::DeserializeOwned};
use std::fmt::Display;

/// The arguments of a call: a tuple of at most eight values that serde can write, or a slice of
/// [`Value`](crate::Value)s when their number is only known at run time.
#[diagnostic::on_unimplemented(note = "arguments form a tuple, so a single one is written `(x,)`")]
pub trait Arguments: Encode {}

/// Seals [`Arguments`].
pub trait Encode {
    fn encode(&self, output: &mut Vec<u8>) -> serde_json::Result<()>;
}

impl Arguments for &[crate::Value] {}

impl Encode for &[crate::Value] {
    fn encode(&self, output: &mut Vec<u8>) -> serde_json::Result<()> {
        codec::encode(self, output)
    }
}

/// A free function that a candidate can export.
#[diagnostic::on_unimplemented(note = "it may take at most eight owned, deserializable arguments")]
pub trait Function<Inputs, Output> {
    fn invoke(&self, name: &str, input: &[u8]) -> Result<Output, String>;
}

/// A method that a candidate can export.
#[diagnostic::on_unimplemented(note = "it must take `&mut self` and at most eight owned, deserializable arguments")]
pub trait Method<State, Inputs, Output> {
    fn invoke(&self, state: &mut State, name: &str, input: &[u8]) -> Result<Output, String>;
}

/// Serde writes `()` as `null`, so an empty array stands in for it.
macro_rules! as_array {
    () => { [(); 0] };
    ($($element:ident)+) => { ($($element,)+) };
}

macro_rules! implement_arity {
    ($($value:ident $Type:ident)*) => {
        impl<$($Type: Serialize),*> Arguments for ($($Type,)*) {}

        impl<$($Type: Serialize),*> Encode for ($($Type,)*) {
            fn encode(&self, output: &mut Vec<u8>) -> serde_json::Result<()> {
                let ($($value,)*) = self;
                codec::encode(&as_array!($($value)*), output)
            }
        }

        impl<Callee, Output, $($Type: DeserializeOwned),*> Function<($($Type,)*), Output> for Callee
        where
            Callee: Fn($($Type),*) -> Output,
        {
            fn invoke(&self, name: &str, input: &[u8]) -> Result<Output, String> {
                let _arguments: as_array!($($Type)*) = decode_arguments(name, input)?;
                implement_arity!(@unpack _arguments $($value)*);
                Ok(self($($value),*))
            }
        }

        impl<Callee, State, Output, $($Type: DeserializeOwned),*>
            Method<State, ($($Type,)*), Output> for Callee
        where
            Callee: Fn(&mut State, $($Type),*) -> Output,
        {
            fn invoke(&self, state: &mut State, name: &str, input: &[u8]) -> Result<Output, String> {
                let _arguments: as_array!($($Type)*) = decode_arguments(name, input)?;
                implement_arity!(@unpack _arguments $($value)*);
                Ok(self(state, $($value),*))
            }
        }
    };
    (@unpack $tuple:ident) => {};
    (@unpack $tuple:ident $($value:ident)+) => { let ($($value,)+) = $tuple; };
}

implement_arity!();
implement_arity!(a A);
implement_arity!(a A b B);
implement_arity!(a A b B c C);
implement_arity!(a A b B c C d D);
implement_arity!(a A b B c C d D e E);
implement_arity!(a A b B c C d D e E f F);
implement_arity!(a A b B c C d D e E f F g G);
implement_arity!(a A b B c C d D e E f F g G h H);

fn decode_arguments<T: DeserializeOwned>(name: &str, input: &[u8]) -> Result<T, String> {
    codec::decode(input).map_err(|error| format!("bad arguments for `{name}`: {error}"))
}

/// Encodes a `Result`. Method lookup finds this before [`PlainReply`], which needs a borrow.
pub trait FallibleReply {
    fn wasmeval_reply(self) -> Result<Vec<u8>, String>;
}

impl<T: Serialize, E: Display> FallibleReply for Result<T, E> {
    fn wasmeval_reply(self) -> Result<Vec<u8>, String> {
        PlainReply::wasmeval_reply(&self.map_err(|error| error.to_string())?)
    }
}

/// Encodes any other value.
pub trait PlainReply {
    fn wasmeval_reply(&self) -> Result<Vec<u8>, String>;
}

impl<T: Serialize> PlainReply for T {
    fn wasmeval_reply(&self) -> Result<Vec<u8>, String> {
        let mut reply = Vec::with_capacity(64);
        codec::encode(self, &mut reply).map_err(|error| format!("cannot encode the reply: {error}"))?;
        Ok(reply)
    }
}

/// Gives a dispatching closure its signature.
pub const fn check_functions<State, F>(dispatch: F) -> F
where
    State: Default,
    F: Fn(&mut State, &str, &[u8]) -> Result<Vec<u8>, String>,
{
    dispatch
}

pub fn unknown_function(name: &str, known: &[&str]) -> String {
    let known = known.join(", ");
    format!("the candidate has no function `{name}`; it has: {known}")
}

/// The name that callers use for a Rust identifier, so that `r#match` is called as `match`.
pub const fn exported_name(identifier: &str) -> &str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}
