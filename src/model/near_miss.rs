//! What a mistyped word was probably meant to be.

use std::cmp::Reverse;

/// The candidate within one slip of a short word, or two of a long one.
pub fn closest<'a, T: AsRef<str> + Ord + ?Sized>(
    typed: &str,
    candidates: impl Iterator<Item = &'a T>,
) -> Option<&'a T> {
    let allowed = match typed.len() {
        0..3 => 0,
        3..8 => 1,
        8..320 => 2,
        _ => return None,
    };
    let lower = typed.to_lowercase();
    let similar = candidates
        .map(|c| (c.as_ref(), c))
        .filter(|(c, _)| *c != typed && c.len().abs_diff(typed.len()) <= allowed);
    // People seldom mistype the start of a word, so `sdd` is `ssd` rather than `hdd`.
    let same_start = |c: &str| typed.bytes().zip(c.bytes()).take_while(|(a, b)| a == b).count();
    let scored = similar.map(|(c, candidate)| {
        (strsim::osa_distance(&lower, &c.to_lowercase()), Reverse(same_start(c)), candidate)
    });
    scored.filter(|(distance, ..)| *distance <= allowed).min().map(|(.., candidate)| candidate)
}
