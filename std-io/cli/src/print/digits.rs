//! Integers as decimal digits, eight at a time. A general formatter takes three times as long, mostly
//! in copying a few bytes of unknown number.

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// A byte for each of the eight digits of a value, the first lowest.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let halves = (value / 10_000) | (value % 10_000) << 32;
    // Each product divides every lane at once: by 100, and then by 10.
    let hundreds = ((halves * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (halves - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

#[inline(always)]
fn write_short(value: u64, out: &mut Vec<u8>) {
    let digits = spread(value);
    let zeros = ((digits | 1 << 56).trailing_zeros() / 8) as usize;
    let len = out.len() + 8 - zeros;
    out.extend_from_slice(&((digits | ZEROS) >> (8 * zeros)).to_le_bytes());
    out.truncate(len);
}

#[inline(always)]
pub fn write_unsigned(value: u64, out: &mut Vec<u8>) {
    if value < EIGHT_DIGITS {
        return write_short(value, out);
    }
    let (high, low) = (value / EIGHT_DIGITS, value % EIGHT_DIGITS);
    if high < EIGHT_DIGITS {
        write_short(high, out);
    } else {
        write_short(high / EIGHT_DIGITS, out);
        out.extend_from_slice(&(spread(high % EIGHT_DIGITS) | ZEROS).to_le_bytes());
    }
    out.extend_from_slice(&(spread(low) | ZEROS).to_le_bytes());
}

#[inline(always)]
pub fn write_signed(value: i64, out: &mut Vec<u8>) {
    // Without a branch, as the signs of a signal are hard to foresee.
    let len = out.len() + usize::from(value < 0);
    out.push(b'-');
    out.truncate(len);
    write_unsigned(value.unsigned_abs(), out);
}

#[test]
fn digits_are_those_of_the_standard_library() {
    let edges = (0..20)
        .flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)])
        .chain([u64::MAX, 1 << 63]);
    let mut rng = fastrand::Rng::with_seed(1);
    for value in edges.chain(0..20_000).chain((0..20_000).map(|_| rng.u64(..) >> rng.u32(..64))) {
        let mut out = Vec::new();
        write_unsigned(value, &mut out);
        write_signed(value.wrapping_neg() as i64, &mut out);
        assert_eq!(
            String::from_utf8(out).unwrap(),
            format!("{value}{}", value.wrapping_neg() as i64)
        );
    }
}
