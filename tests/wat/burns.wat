;; A core module whose split of fuel is known. Operators cost 1, but `loop`, `end` and `drop` nothing.
;; A call costs 1 1/8, which counts to the callee.
(module
  (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
  (memory (export "memory") 1)

  ;; 25 1/8 fuel, with no loop or call at which Wasmtime would look at it.
  (func $straight (local $x i32)
    (local.set $x (i32.add (local.get $x) (i32.const 1)))
    (local.set $x (i32.add (local.get $x) (i32.const 1)))
    (local.set $x (i32.add (local.get $x) (i32.const 1)))
    (local.set $x (i32.add (local.get $x) (i32.const 1)))
    (local.set $x (i32.add (local.get $x) (i32.const 1)))
    (local.set $x (i32.add (local.get $x) (i32.const 1))))

  ;; 53 1/8 fuel.
  (func $looping (local $left i32)
    (local.set $left (i32.const 10))
    (loop $again (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

  ;; 1 1/8 fuel.
  (func $empty)

  ;; 21 fuel of its own in each round.
  (func $rounds (export "rounds") (param $left i32) (local $x i32)
    (loop $again
      (local.set $x (i32.add (local.get $x) (i32.const 1)))
      (local.set $x (i32.add (local.get $x) (i32.const 1)))
      (local.set $x (i32.add (local.get $x) (i32.const 1)))
      (local.set $x (i32.add (local.get $x) (i32.const 1)))
      (call $empty)
      (call $straight)
      (call $looping)
      (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

  ;; 258 1/8 fuel, of which the host takes 256.
  (func $calls_host (drop (call $yield)))

  ;; A call to the host and about 10,000 more fuel in each round.
  (func $mixed (export "mixed") (param $left i32)
    (loop $again
      (call $calls_host)
      (call $rounds (i32.const 100))
      (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

  (func $recurses (export "recurses") (param $depth i32)
    (if (local.get $depth)
      (then (call $recurses (i32.sub (local.get $depth) (i32.const 1))))
      (else (call $rounds (i32.const 100)))))

  (func $traps (export "traps")
    (call $rounds (i32.const 100))
    (unreachable)))
