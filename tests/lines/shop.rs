// SPDX-License-Identifier: MIT
// Inlined closures, generics and methods, beside the standard library's.
use std::collections::BTreeMap;

struct Till(BTreeMap<usize, f64>);

impl Till {
    #[inline(always)]
    fn total(&self) -> f64 {
        self.0.values().fold(1.0, |sum, x| sum * 1.0000001 + x)
    }
}

fn main() {
    let till = Till(std::env::args().map(|word| (word.len(), 1.5)).collect());

    println!("{}", till.total());
}
