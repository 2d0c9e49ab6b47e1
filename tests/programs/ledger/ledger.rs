// SPDX-License-Identifier: MIT
// Spends three quarters of its time in interest() and a quarter in fees(), which are inlined.
const PART: usize = 4000;

fn interest(amounts: &[f64]) -> f64 {
    amounts.iter().fold(1.0, |sum, one| sum * 1.01e-1 + one) // most
}

fn fees(amounts: &[f64]) -> f64 {
    amounts[..PART].iter().fold(1.0, |sum, one| sum * 1.02e-1 + one)
}

extern "C" {
    fn clock() -> i64;
}

// std::hint::black_box is newer than Debian 12's compiler.
fn opaque<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

fn main() {
    let amounts = vec![1e-9; 3 * PART];
    while unsafe { clock() } < 800_000 {
        for _ in 0..7 {
            opaque(interest(opaque(&amounts[..])));
            opaque(fees(opaque(&amounts[..])));
        }
    }
}
