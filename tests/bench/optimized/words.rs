// SPDX-License-Identifier: MIT
//! Indexes invented text with the standard collections, for three seconds.
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::fmt::Write;
use std::time::{Duration, Instant};

fn invent(state: &mut u64) -> String {
    let mut text = String::new();
    for _ in 0..5000 {
        *state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        writeln!(text, "Word{:x} {:.2}", *state >> 54, (*state >> 40) as f64 / 7.0).unwrap();
    }
    text
}

fn index(text: &str) -> HashMap<String, Vec<f64>> {
    let mut index: HashMap<String, Vec<f64>> = HashMap::new();
    for (word, number) in text.lines().filter_map(|line| line.split_once(' ')) {
        index.entry(word.to_lowercase()).or_default().extend(number.parse::<f64>());
    }
    index
}

fn rank(index: HashMap<String, Vec<f64>>) -> usize {
    let sums: BTreeMap<String, u64> =
        index.into_iter().map(|(word, all)| (word, all.iter().sum::<f64>() as u64)).collect();
    let heap: BinaryHeap<_> = sums.iter().map(|(word, sum)| (Reverse(sum), word)).collect();
    let letters: HashSet<char> =
        heap.into_sorted_vec().iter().flat_map(|(_, word)| word.chars()).collect();
    letters.len()
}

fn main() {
    let (began, mut state, mut sum) = (Instant::now(), 1, 0);
    while began.elapsed() < Duration::from_secs(3) {
        sum += rank(index(&invent(&mut state)));
    }
    println!("{}", sum);
}
