//! Exact resource quantities, such as `250m` and `1.5Gi`.

use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

use derive_more::{Debug, Sum};

use super::prelude::*;

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = 1_000_000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From 10^-9 upwards, in steps of a thousand.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// A count of nano-units. Arithmetic saturates, far beyond any real amount.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Sum)]
#[debug("{self}")]
pub struct Quantity(i128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity: write a number and an optional suffix, such as 500m, 2 or 1Gi")]
pub struct InvalidQuantity(String);

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(UNIT);
    pub const MILLI: Self = Self(MILLI);

    pub const fn from_units(units: i64) -> Self {
        Self(units as i128 * UNIT)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis as i128 * MILLI)
    }

    /// Whole units, rounded up.
    pub fn units(self) -> i64 {
        saturate(ceiling(self.0, UNIT))
    }

    /// Thousandths, rounded up.
    pub fn millis(self) -> i64 {
        saturate(ceiling(self.0, MILLI))
    }

    pub fn rounded_to_millis(self) -> Self {
        Self(ceiling(self.0, MILLI).saturating_mul(MILLI))
    }

    pub fn rounded_to_units(self) -> Self {
        Self(ceiling(self.0, UNIT).saturating_mul(UNIT))
    }

    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    pub fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(i128::from(count)))
    }

    /// One of `count` equal shares, rounded down to a multiple of `step`.
    pub fn share(self, count: u64, step: Self) -> Self {
        let share = self.0 / i128::from(count.max(1));
        Self(share - share % step.0.max(1))
    }

    /// How many times `part` fits in this.
    pub fn holds(self, part: Self) -> u64 {
        self.0.max(0).checked_div(part.0).and_then(|n| n.try_into().ok()).unwrap_or(u64::MAX)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / UNIT as f64
    }
}

fn ceiling(value: i128, step: i128) -> i128 {
    // Most amounts fit 64 bits, where division is several times faster.
    if let (Ok(value), Ok(step)) = (u64::try_from(value), u64::try_from(step)) {
        return i128::from(value.div_ceil(step));
    }
    value / step + i128::from(value % step > 0)
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        parse(text).ok_or_else(|| InvalidQuantity(text.chars().take(40).collect()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let negative = text.as_bytes().first()? == &b'-';
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);

    let (exponent, shift) = if let Some(at) = DECIMAL_SUFFIXES.iter().position(|s| *s == suffix) {
        (3 * at as i64, 0)
    } else if let Some(at) = BINARY_SUFFIXES.iter().position(|s| *s == suffix) {
        (9, 10 * (at as u32 + 1))
    } else {
        (9 + i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?), 0)
    };

    let digits = whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
    let mut nanos = scale(digits, whole.len() as i64 + exponent, 1 << shift);
    if shift > 0 {
        nanos = nanos.min(Quantity::from_units(i64::MAX).0);
    }
    Some(Quantity(if negative { -nanos } else { nanos }))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// `digits`, with the decimal point after `point` of them, times `factor`, rounded up.
fn scale(digits: impl DoubleEndedIterator<Item = i128> + Clone, point: i64, factor: i128) -> i128 {
    let count = digits.clone().count();
    let before_point = point.clamp(0, count as i64) as usize;
    // Past forty zeros, anything has saturated or vanished.
    let zeros = |wanted: i64| std::iter::repeat_n(0, wanted.clamp(0, 40) as usize);

    let whole = digits.clone().take(before_point).chain(zeros(point - count as i64));
    let whole = whole.fold(0i128, |sum, digit| sum.saturating_mul(10).saturating_add(digit));

    // Long multiplication from the last digit, which is exact however many there are.
    let (mut carry, mut inexact) = (0, false);
    for digit in digits.rev().take(count - before_point).chain(zeros(-point)) {
        let product = digit * factor + carry;
        inexact |= product % 10 != 0;
        carry = product / 10;
    }
    whole.saturating_mul(factor).saturating_add(carry + i128::from(inexact))
}

/// The shortest exact form: `500m`, `2`, `1536Mi`, `1G`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Counts and cores read better without a suffix.
        if self.0 % UNIT == 0 && self.0.unsigned_abs() < 65_536 * UNIT as u128 {
            return write!(f, "{}", self.0 / UNIT);
        }
        let mut best = largest_suffix(self.0, 1000, &DECIMAL_SUFFIXES);
        if self.0 % (1024 * UNIT) == 0 && i64::try_from((self.0 / UNIT).abs()).is_ok() {
            let binary = largest_suffix(self.0 / (1024 * UNIT), 1024, &BINARY_SUFFIXES);
            if binary.0.unsigned_abs() < best.0.unsigned_abs() {
                best = binary;
            }
        }
        write!(f, "{}{}", best.0, best.1)
    }
}

fn largest_suffix(mut number: i128, base: i128, suffixes: &[&'static str]) -> (i128, &'static str) {
    let mut at = 0;
    while at + 1 < suffixes.len() && number % base == 0 {
        number /= base;
        at += 1;
    }
    (number, suffixes[at])
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0).max(-i128::MAX))
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrNumber;

        impl Visitor<'_> for TextOrNumber {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a quantity, such as 500m, 2 or 1Gi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.trim().parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, units: i64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(units))
            }

            fn visit_u64<E: de::Error>(self, units: u64) -> Result<Quantity, E> {
                Ok(Quantity::ONE.times(units))
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(TextOrNumber)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn q(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn reads_what_the_api_server_reads() {
        for (text, shown) in [
            ("0.5", "500m"),
            (".5", "500m"),
            ("5.", "5"),
            ("+1", "1"),
            ("01", "1"),
            ("1000m", "1"),
            ("1024", "1024"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("1.1Gi", "1181116006400m"),
            ("128M", "128M"),
            ("12e2", "1200"),
            ("1E3", "1000"),
            ("1E", "1E"),
            ("1e-3", "1m"),
            ("1e-99999", "1n"),
            ("0e99999", "0"),
            ("0.0000000001Ki", "103n"),
            ("-1.5", "-1500m"),
            ("m", "0"),
            ("Mi", "0"),
            (".", "0"),
            ("9Ei", "9223372036854775807"),
            ("-9223372036854775808", "-9223372036854775808"),
            ("9007199254740993", "9007199254740993"),
        ] {
            assert_eq!(q(text).to_string(), shown, "{text}");
        }
    }

    #[test]
    fn rejects_what_the_api_server_rejects() {
        for text in ["", "1K", "1ki", "1 Gi", "1e", "1e3m", "--1", "1e3Ki", "1 core", "1.2.3", "é"]
        {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn arithmetic_is_exact_and_saturates() {
        assert!(q("1073741825") > q("1Gi"));
        assert_eq!(q("1073741825") + q("1Gi"), q("2147483649"));
        assert_eq!(q("100n").rounded_to_millis(), q("1m"));
        assert_eq!(q("1500m").units(), 2);
        assert_eq!(q("1e30").times(u64::MAX) + q("1"), q("1e99"));
        assert_eq!(q("1").holds(q("300m")), 3);
    }

    #[test]
    fn bare_json_numbers_are_quantities() {
        let read: Vec<Quantity> = serde_json::from_str("[1.5, 2, 129e6, 0.1]").unwrap();
        assert_eq!(read, [q("1500m"), q("2"), q("129M"), q("100m")]);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(20_000))]

        #[test]
        fn every_quantity_survives_a_round_trip(bits: i128, shift in 1..127u32, unit in 0..6usize) {
            let unit = [1, MILLI, UNIT, UNIT * 1024, UNIT << 30, UNIT * UNIT][unit];
            let quantity = Quantity((bits >> shift).saturating_mul(unit)) - Quantity::ZERO;
            assert_eq!(q(&quantity.to_string()), quantity);
        }
    }
}
