//! Floats as integers: exact decimals where they are such, else their bits.

use super::{GROUP, Number, NumberType};

/// The largest power of ten that any float is scaled by.
pub const MAX_EXPONENT: u32 = 18;

pub trait Float: Number {
    /// The powers of ten that this type may be scaled by; each is exact.
    const POWERS: &'static [Self];

    /// The integer that gives back exactly this float when divided by `power`.
    fn scaled(self, power: Self) -> Option<i64>;

    /// The bits with the sign moved to the bottom, so that noise around zero has small differences.
    fn rotated(self) -> i64;

    fn read(plain: &[u8]) -> impl Iterator<Item = Self> + Clone;
}

macro_rules! float {
    ($float:ty, $int:ty, $powers:literal) => {
        impl Float for $float {
            const POWERS: &'static [Self] = &{
                let mut powers = [1.0; $powers];
                let mut exponent = 1;
                while exponent < $powers {
                    powers[exponent] = powers[exponent - 1] * 10.0;
                    exponent += 1;
                }
                powers
            };

            #[inline]
            fn scaled(self, power: Self) -> Option<i64> {
                // Nearly every float is a decimal of so many digits, to no gain.
                const LIMIT: $float = (1u64 << (<$float>::MANTISSA_DIGITS - 2)) as $float;
                // Adding this rounds to an integer, which is then in the low bits.
                const ROUND: $float = 3.0 * LIMIT;
                let product = self * power;
                let bits = (product + ROUND).to_bits().wrapping_sub(ROUND.to_bits()) as $int;
                let exact =
                    product.abs() < LIMIT && (bits as $float / power).to_bits() == self.to_bits();
                exact.then_some(bits.into())
            }

            #[inline]
            fn rotated(self) -> i64 {
                (self.to_bits().rotate_left(1) as $int).into()
            }

            #[inline]
            fn read(plain: &[u8]) -> impl Iterator<Item = Self> + Clone {
                plain.as_chunks().0.iter().map(|&bytes| Self::from_le_bytes(bytes))
            }
        }
    };
}

float!(f32, i32, 11);
float!(f64, i64, 19);

/// Whether a type may use this exponent.
#[inline]
pub fn allows(ty: NumberType, exponent: u32) -> bool {
    let powers = if ty == NumberType::F32 { f32::POWERS.len() } else { f64::POWERS.len() };
    ty.is_float() && (exponent as usize) < powers
}

/// Turns a group into integers, handing each to `put` with its index. Returns the exponent, if the
/// group is decimal, and a bit for each value that is not and repeats its neighbour instead.
#[inline(always)]
pub fn to_integers<F: Float>(
    plain: &[u8],
    current: Option<u32>,
    mut put: impl FnMut(usize, i64),
) -> (Option<u32>, u32) {
    let values = F::read(plain).take(GROUP);
    let mut exponent = current.unwrap_or(0);
    let mut searched = false;
    while let Some(&power) = F::POWERS.get(exponent as usize) {
        let (mut exceptions, mut neighbour) = (0u32, None);
        for (index, value) in values.clone().enumerate() {
            match value.scaled(power) {
                Some(integer) if neighbour.is_none() => {
                    (0..=index).for_each(|earlier| put(earlier, integer));
                    neighbour = Some(integer);
                    continue;
                }
                Some(integer) => neighbour = Some(integer),
                None if searched => exceptions |= 1 << index,
                None => {
                    neighbour = None;
                    break;
                }
            }
            put(index, neighbour.unwrap_or(0));
        }
        if neighbour.is_some() && exceptions.count_ones() as usize <= GROUP / 4 {
            return (Some(exponent), exceptions);
        }
        match search(values.clone()) {
            Some(found) if !searched => (exponent, searched) = (found, true),
            _ => break,
        }
    }
    values.enumerate().for_each(|(index, value)| put(index, value.rotated()));
    (None, 0)
}

/// The least exponent that serves most values. Gives up early on floats that are not decimals.
fn search<F: Float>(values: impl Iterator<Item = F>) -> Option<u32> {
    let (mut exponent, mut misses) = (0, 0);
    for (index, value) in values.enumerate() {
        match F::POWERS.get(exponent..)?.iter().position(|&power| value.scaled(power).is_some()) {
            Some(more) => exponent += more,
            None if misses > 1 + index / 4 => return None,
            None => misses += 1,
        }
    }
    Some(exponent as u32)
}

/// Turns a group of integers back into floats, or into the integers of `T`.
#[inline(always)]
pub fn from_integers<T: Number>(
    exponent: Option<u32>,
    integers: impl Iterator<Item = u64>,
    out: &mut [T],
) {
    #[inline(always)]
    fn fill<T: Number>(
        out: &mut [T],
        integers: impl Iterator<Item = u64>,
        bits: impl Fn(u64) -> u64,
    ) {
        for (value, integer) in out.iter_mut().zip(integers) {
            *value = T::from_low_bits(bits(integer));
        }
    }
    match (T::TYPE, exponent) {
        (NumberType::F32, Some(exponent)) => {
            let power = f32::POWERS[exponent as usize];
            fill(out, integers, |integer| (integer as i32 as f32 / power).to_bits().into());
        }
        (NumberType::F64, Some(exponent)) => {
            let power = f64::POWERS[exponent as usize];
            fill(out, integers, |integer| (integer as i64 as f64 / power).to_bits());
        }
        (NumberType::F32, None) => {
            fill(out, integers, |integer| (integer as u32).rotate_right(1).into())
        }
        (NumberType::F64, None) => fill(out, integers, |integer| integer.rotate_right(1)),
        _ => fill(out, integers, |integer| integer),
    }
}
