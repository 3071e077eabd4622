//! Pairs of functions that do the same work before and after an optimisation. Code before `compare` is not measured.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use crate::measure::Bench;

/// A pair's name, its kind of optimisation, and the function that measures it.
type Pair = (&'static str, &'static str, fn(Bench));

pub const ALL: &[Pair] = &[
    ("binary search for a scan", "algorithm", binary_search),
    ("sieve for trial division", "algorithm", sieve),
    ("running sum for window sums", "algorithm", running_sum),
    ("hoist a lower-casing", "less work", hoist),
    ("stop at the first match", "less work", early_exit),
    ("skip a square root", "less work", squared_distance),
    ("reserve capacity", "allocation", reserve),
    ("reuse a buffer", "allocation", reuse_buffer),
    ("borrow keys for cloning", "allocation", borrow_keys),
    ("unstable sort for stable", "library call", unstable_sort),
    ("HashMap for BTreeMap", "library call", hash_map),
    ("walk by rows", "memory layout only", by_rows),
    ("struct of arrays", "memory layout only", struct_of_arrays),
    ("narrower table entries", "memory layout only", narrow_entries),
    ("list nodes in order", "memory layout only", nodes_in_order),
    ("transpose in tiles", "memory layout only", tiles),
    ("records inline for boxed", "memory layout only", unbox),
    ("branchless filter", "branch prediction", branchless_filter),
    ("group work by case", "branch prediction", grouped_cases),
    ("dot product in eight lanes", "vectorisation", lanes),
    ("search in chunks", "vectorisation", chunked_search),
];

/// The side of a square matrix of 64 MB. A power of two would be the worst case for a cache.
const SIDE: usize = 4000;

/// Returns `count` numbers below `bound`, which are the same on every target.
fn random(count: usize, bound: u32) -> Vec<u32> {
    let mut state = count as u64;
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (((state >> 32) * u64::from(bound)) >> 32) as u32
    };
    (0..count).map(next).collect()
}

fn shuffle<T>(items: &mut [T]) {
    for (i, draw) in random(items.len(), u32::MAX).into_iter().enumerate() {
        items.swap(i, draw as usize % (i + 1));
    }
}

fn words(count: usize) -> Vec<String> {
    random(count, 5000).iter().map(|number| format!("Word{number}")).collect()
}

fn total(numbers: impl Iterator<Item = u32>) -> u32 {
    numbers.fold(0, u32::wrapping_add)
}

fn binary_search(bench: Bench) {
    let mut table = random(1000, 10_000);
    table.sort_unstable();
    let keys = random(100_000, 10_000);
    bench.compare(
        || keys.iter().filter(|key| table.contains(key)).count(),
        || keys.iter().filter(|key| table.binary_search(key).is_ok()).count(),
    );
}

fn sieve(bench: Bench) {
    let limit = std::hint::black_box(300_000_usize);
    bench.compare(
        || (2..limit).filter(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).count(),
        || {
            let mut prime = vec![true; limit];
            for n in 2..=limit.isqrt() {
                if prime[n] {
                    (n * n..limit).step_by(n).for_each(|multiple| prime[multiple] = false);
                }
            }
            prime[2..].iter().filter(|&&prime| prime).count()
        },
    );
}

fn running_sum(bench: Bench) {
    let numbers = random(2_000_000, 1000);
    let width = std::hint::black_box(64);
    bench.compare(
        || numbers.windows(width).map(|window| window.iter().sum::<u32>()).max(),
        || {
            let mut sum: u32 = numbers[..width].iter().sum();
            let mut best = sum;
            for (leaving, entering) in numbers.iter().zip(&numbers[width..]) {
                sum = sum + entering - leaving;
                best = best.max(sum);
            }
            Some(best)
        },
    );
}

fn hoist(bench: Bench) {
    let words = words(400_000);
    let query = &words[0];
    bench.compare(
        || words.iter().filter(|word| word.to_lowercase() == query.to_lowercase()).count(),
        || {
            let query = query.to_lowercase();
            words.iter().filter(|word| word.to_lowercase() == query).count()
        },
    );
}

fn early_exit(bench: Bench) {
    let table = random(200, 100);
    let keys = random(200_000, 100);
    bench.compare(
        || keys.iter().filter(|&key| table.iter().filter(|&entry| entry == key).count() > 0).count(),
        || keys.iter().filter(|&key| table.iter().any(|entry| entry == key)).count(),
    );
}

fn squared_distance(bench: Bench) {
    let points: Vec<[f64; 2]> = random(6000, 1000).chunks(2).map(|xy| [xy[0].into(), xy[1].into()]).collect();
    let squares = || points.iter().flat_map(|a| points.iter().map(|b| (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)));
    bench.compare(
        || squares().filter(|square| square.sqrt() < 100.0).count(),
        || squares().filter(|&square| square < 10_000.0).count(),
    );
}

fn reserve(bench: Bench) {
    let numbers = random(5_000_000, 1000);
    let fill = |mut row: Vec<u32>, chunk: &[u32]| {
        for number in chunk {
            row.push(number * 3);
        }
        total(std::hint::black_box(row).into_iter())
    };
    bench.compare(
        || total(numbers.chunks(100).map(|chunk| fill(Vec::new(), chunk))),
        || total(numbers.chunks(100).map(|chunk| fill(Vec::with_capacity(chunk.len()), chunk))),
    );
}

fn reuse_buffer(bench: Bench) {
    let numbers = random(500_000, u32::MAX);
    bench.compare(
        || numbers.iter().filter(|number| format!("item {number}").ends_with('7')).count(),
        || {
            let mut line = String::new();
            let ends_in_seven = |number: &&u32| {
                line.clear();
                write!(line, "item {number}").is_ok() && line.ends_with('7')
            };
            numbers.iter().filter(ends_in_seven).count()
        },
    );
}

fn borrow_keys(bench: Bench) {
    let words = words(500_000);
    bench.compare(
        || {
            let mut counts = HashMap::<String, u32>::new();
            words.iter().for_each(|word| *counts.entry(word.clone()).or_default() += 1);
            (counts.len(), counts.into_values().max())
        },
        || {
            let mut counts = HashMap::<&str, u32>::new();
            words.iter().for_each(|word| *counts.entry(word).or_default() += 1);
            (counts.len(), counts.into_values().max())
        },
    );
}

fn unstable_sort(bench: Bench) {
    let numbers = random(1_000_000, u32::MAX);
    let sorted = |sort: fn(&mut [u32])| {
        let mut copy = numbers.clone();
        sort(&mut copy);
        copy
    };
    bench.compare(|| sorted(<[u32]>::sort), || sorted(<[u32]>::sort_unstable));
}

fn hash_map(bench: Bench) {
    let keys = random(500_000, 20_000);
    bench.compare(
        || {
            let mut counts = BTreeMap::<u32, u32>::new();
            keys.iter().for_each(|&key| *counts.entry(key).or_default() += 1);
            (counts.len(), counts.into_values().max())
        },
        || {
            let mut counts = HashMap::<u32, u32>::new();
            keys.iter().for_each(|&key| *counts.entry(key).or_default() += 1);
            (counts.len(), counts.into_values().max())
        },
    );
}

/// Sums a matrix of 64 MB by columns, and then by rows.
fn by_rows(bench: Bench) {
    let matrix = random(SIDE * SIDE, 1000);
    bench.compare(
        || total((0..SIDE).map(|column| total((0..SIDE).map(|row| matrix[row * SIDE + column])))),
        || total((0..SIDE).map(|row| total((0..SIDE).map(|column| matrix[row * SIDE + column])))),
    );
}

/// A record of 64 bytes, which is one cache line.
#[derive(Clone)]
struct Record {
    value: u32,
    next: u32,
    _rest: [u32; 14],
}

fn records(count: usize) -> Vec<Record> {
    random(count, 1000).into_iter().map(|value| Record { value, next: 0, _rest: [value; 14] }).collect()
}

/// Sums one field of 128 MB of records, and then the same values in an array of their own.
fn struct_of_arrays(bench: Bench) {
    let records = records(2_000_000);
    let values: Vec<u32> = records.iter().map(|record| record.value).collect();
    bench.compare(|| total(records.iter().map(|record| record.value)), || total(values.iter().copied()));
}

/// Reads random entries of a table of 128 MB, and then of the same table narrowed to 16 MB.
fn narrow_entries(bench: Bench) {
    let narrow: Vec<u8> = random(16_000_000, 256).into_iter().map(|entry| entry as u8).collect();
    let wide: Vec<u64> = narrow.iter().map(|&entry| entry.into()).collect();
    let places = random(2_000_000, 16_000_000);
    bench.compare(
        || places.iter().map(|&place| wide[place as usize]).sum::<u64>(),
        || places.iter().map(|&place| u64::from(narrow[place as usize])).sum::<u64>(),
    );
}

/// Walks a linked list of 64 MB whose nodes are scattered, and then one whose nodes are in order.
fn nodes_in_order(bench: Bench) {
    let records = records(1_000_000);
    let link = |places: &[u32]| {
        let mut nodes = records.clone();
        for (i, record) in records.iter().enumerate() {
            nodes[places[i] as usize] = Record { next: places.get(i + 1).copied().unwrap_or(u32::MAX), ..*record };
        }
        nodes
    };
    let mut places: Vec<u32> = (0..1_000_000).collect();
    let ordered = link(&places);
    shuffle(&mut places[1..]);
    let scattered = link(&places);
    let walk = |nodes: &[Record]| {
        total(std::iter::successors(nodes.first(), |node| nodes.get(node.next as usize)).map(|node| node.value))
    };
    bench.compare(|| walk(&scattered), || walk(&ordered));
}

/// Transposes a matrix of 64 MB row by row, and then in tiles.
fn tiles(bench: Bench) {
    let matrix = random(SIDE * SIDE, 1000);
    let (mut plain, mut tiled) = (matrix.clone(), matrix.clone());
    let sample = |transposed: &[u32]| transposed.iter().step_by(1009).copied().collect::<Vec<_>>();
    bench.compare(
        || {
            for row in 0..SIDE {
                for column in 0..SIDE {
                    plain[column * SIDE + row] = matrix[row * SIDE + column];
                }
            }
            sample(&plain)
        },
        || {
            for top in (0..SIDE).step_by(32) {
                for left in (0..SIDE).step_by(32) {
                    for row in top..top + 32 {
                        for column in left..left + 32 {
                            tiled[column * SIDE + row] = matrix[row * SIDE + column];
                        }
                    }
                }
            }
            sample(&tiled)
        },
    );
}

/// Sums 96 MB of boxed records, and then of inline ones. The boxes are out of order, as they are after a sort.
fn unbox(bench: Bench) {
    let mut boxed: Vec<Box<Record>> = records(1_500_000).into_iter().map(Box::new).collect();
    shuffle(&mut boxed);
    let inline: Vec<Record> = boxed.iter().map(|record| Record::clone(record)).collect();
    bench
        .compare(|| total(boxed.iter().map(|record| record.value)), || total(inline.iter().map(|record| record.value)));
}

fn branchless_filter(bench: Bench) {
    let numbers = random(4_000_000, 1000);
    let (mut first, mut second) = (numbers.clone(), numbers.clone());
    bench.compare(
        || {
            let mut kept = 0;
            for &number in &numbers {
                if number < 500 {
                    first[kept] = number;
                    kept += 1;
                }
            }
            (kept, total(first[..kept].iter().copied()))
        },
        || {
            let mut kept = 0;
            for &number in &numbers {
                second[kept] = number;
                kept += usize::from(number < 500);
            }
            (kept, total(second[..kept].iter().copied()))
        },
    );
}

fn grouped_cases(bench: Bench) {
    let mixed = random(3_000_000, 4000);
    let mut grouped = mixed.clone();
    grouped.sort_by_key(|number| number % 4);
    let work = |&number: &u32| match number % 4 {
        0 => number / 7,
        1 => number * number,
        2 => 1_000_000 / number,
        _ => number.count_ones(),
    };
    bench.compare(|| total(mixed.iter().map(work)), || total(grouped.iter().map(work)));
}

/// The values are small whole numbers, so the order of the additions does not change the sum.
fn lanes(bench: Bench) {
    let numbers: Vec<f32> = random(1_024_000, 16).into_iter().map(|number| number as f32).collect();
    let query = &numbers[..1024];
    let scores = |dot: fn(&[f32], &[f32]) -> f32| {
        total((0..20).flat_map(|_| numbers.chunks(1024)).map(|row| dot(std::hint::black_box(row), query) as u32))
    };
    bench.compare(
        || scores(|a, b| a.iter().zip(b).map(|(x, y)| x * y).sum()),
        || {
            scores(|a, b| {
                let mut sums = [0.0; 8];
                for (xs, ys) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
                    for lane in 0..8 {
                        sums[lane] += xs[lane] * ys[lane];
                    }
                }
                sums.iter().sum()
            })
        },
    );
}

fn chunked_search(bench: Bench) {
    let table = random(4096, 4096);
    let keys = random(20_000, 4096);
    let find = |key: &u32, from: usize| table[from..].iter().position(|entry| entry == key).map(|at| from + at);
    let find_chunk = |key: &u32| {
        table.as_chunks::<32>().0.iter().position(|chunk| chunk.iter().fold(false, |hit, entry| hit | (entry == key)))
    };
    bench.compare(
        || keys.iter().filter_map(|key| find(key, 0)).sum::<usize>(),
        || keys.iter().filter_map(|key| find(key, find_chunk(key)? * 32)).sum::<usize>(),
    );
}
