//! The macros that turn functions into a component's exports.
//!
//! In a native build they only check types, so the same crate can be tested with `cargo test`.

/// Exports a `fn(&Request) -> Result<Verdict>` as the evaluator.
///
/// A wrong candidate deserves [`Verdict::fail`](crate::Verdict::fail). An [`Error`](crate::Error)
/// means that no verdict could be reached.
#[macro_export]
macro_rules! evaluator {
    ($evaluate:expr $(,)?) => {
        const _: () = {
            const WASMEVAL_EVALUATE: fn(&$crate::Request) -> $crate::Result<$crate::Verdict> = $evaluate;

            #[cfg(target_family = "wasm")]
            impl wasmeval_world::Guest for wasmeval_world::Component {
                fn evaluate(
                    request: wasmeval_world::Request,
                ) -> ::core::result::Result<wasmeval_world::Verdict, ::std::string::String> {
                    $crate::__private::evaluate(request, WASMEVAL_EVALUATE)
                }
            }

            // Keeps the function from counting as dead code in a native build.
            let _ = WASMEVAL_EVALUATE;

            $crate::__export_world! {
                world: "evaluator",
                with: {
                    "wasmeval:guest/candidates@0.1.0": private::candidates,
                    "wasmeval:guest/judging@0.1.0": private::judging,
                },
            }
        };
    };
}

/// Exports a `fn(&Context) -> Result<Proposal>` as the mutator.
#[macro_export]
macro_rules! mutator {
    ($propose:expr $(,)?) => {
        const _: () = {
            const WASMEVAL_PROPOSE: fn(&$crate::Context) -> $crate::Result<$crate::Proposal> = $propose;

            #[cfg(target_family = "wasm")]
            impl wasmeval_world::Guest for wasmeval_world::Component {
                fn propose(
                    context: wasmeval_world::Context,
                ) -> ::core::result::Result<wasmeval_world::Proposal, ::std::string::String> {
                    $crate::__private::propose(context, WASMEVAL_PROPOSE)
                }
            }

            // Keeps the function from counting as dead code in a native build.
            let _ = WASMEVAL_PROPOSE;

            $crate::__export_world! {
                world: "mutator",
                with: { "wasmeval:guest/proposing@0.1.0": private::proposing },
            }
        };
    };
}

/// Exports functions, or the methods of one type, as the candidate.
///
/// Each takes at most eight owned arguments that serde can read, and returns a value that serde can
/// write. If it returns a `Result` whose error has `Display`, an `Err` reaches the evaluator as a
/// failure of kind `error`.
///
/// `candidate!(sort, add)` exports free functions. To keep state between calls, name a type and
/// its `&mut self` methods. Each instance makes one value of it with `Default`.
///
/// ```
/// #[derive(Default)]
/// struct Stack(Vec<i64>);
///
/// impl Stack {
///     fn push(&mut self, value: i64) {
///         self.0.push(value);
///     }
///
///     fn pop(&mut self) -> Result<i64, &'static str> {
///         self.0.pop().ok_or("the stack is empty")
///     }
/// }
///
/// wasmeval_guest::candidate!(Stack { push, pop });
/// ```
#[macro_export]
macro_rules! candidate {
    ($($function:ident),+ $(,)?) => {
        $crate::__export_candidate!((), $crate::__dispatch!($($function),+));
    };
    ($State:ty { $($method:ident),+ $(,)? }) => {
        $crate::__export_candidate!($State, $crate::__dispatch!($State { $($method),+ }));
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_candidate {
    ($State:ty, $dispatch:expr) => {
        const _: () = {
            fn wasmeval_call(
                function: &str,
                input: &[u8],
            ) -> ::core::result::Result<::std::vec::Vec<u8>, ::std::string::String> {
                ::std::thread_local! {
                    static WASMEVAL_STATE: ::core::cell::RefCell<$State> =
                        ::core::default::Default::default();
                }
                WASMEVAL_STATE.with_borrow_mut(|state| $dispatch(state, function, input))
            }

            // Keeps the functions from counting as dead code in a native build.
            let _ = wasmeval_call;

            #[cfg(target_family = "wasm")]
            impl wasmeval_world::Guest for wasmeval_world::Component {
                fn call(
                    function: ::std::string::String,
                    input: ::std::vec::Vec<u8>,
                ) -> ::core::result::Result<::std::vec::Vec<u8>, ::std::string::String> {
                    wasmeval_call(&function, &input)
                }
            }

            $crate::__export_world! { world: "candidate" }
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_world {
    ($($options:tt)*) => {
        #[cfg(target_family = "wasm")]
        mod wasmeval_world {
            #[allow(unused_imports)]
            use $crate::__private as private;

            $crate::__bind_world! { $($options)* }

            pub struct Component;
            export!(Component);
        }
    };
}

/// Makes a closure that calls a function by its name.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($($function:ident),+ $(,)?) => {
        $crate::__private::check_functions(move |_: &mut (), name, input| {
            $crate::__dispatch!(@match name $(
                $function => $crate::__private::Function::invoke(&$function, name, input)
            ),+)
        })
    };
    (@match $name:ident $($function:ident => $output:expr),+) => {{
        #[allow(unused_imports)]
        use $crate::__private::{FallibleReply as _, PlainReply as _};
        $(if $name == const { $crate::__private::exported_name(stringify!($function)) } {
            return $output?.wasmeval_reply();
        })+
        let known = [$($crate::__private::exported_name(stringify!($function))),+];
        ::core::result::Result::Err($crate::__private::unknown_function($name, &known))
    }};
    ($State:ty { $($method:ident),+ $(,)? }) => {
        $crate::__private::check_functions(|state: &mut $State, name, input| {
            $crate::__dispatch!(@match name $(
                $method => $crate::__private::Method::invoke(&<$State>::$method, state, name, input)
            ),+)
        })
    };
}
