//! Values like those that sensors give, and like those that break codings.

use fastrand::Rng;
use siltlog_core::coding::numeric::NumberType;

/// The bits of `count` numbers, in stretches of different characters.
pub fn numbers(rng: &mut Rng, ty: NumberType, count: usize) -> Vec<u64> {
    let mut values = Vec::new();
    while values.len() < count {
        let len = [rng.usize(1..8), rng.usize(20..70), rng.usize(100..400)][rng.usize(..3)];
        let wide = |rng: &mut Rng| rng.i64(..) >> rng.u32(..64);
        let (mut level, mut step, noise) = (wide(rng), wide(rng) >> 20, rng.u32(40..=64));
        let (kind, factor) =
            (rng.u8(..8), [1, 1, 1, 2, 10, 1000, 1 << 29, 86_400_000_007][rng.usize(..8)]);
        let (decimals, surprises) =
            (rng.bool().then(|| rng.i32(..12)), [0.0, 0.02, 0.2][rng.usize(..3)]);
        if decimals.is_some() && ty.is_float() {
            (level, step) = (level % 300_000, step % 100);
        }
        for _ in 0..len {
            let jitter = rng.i64(..).unbounded_shr(noise).wrapping_mul(factor);
            match kind {
                0 => level = level.wrapping_add(jitter),
                1 => level = level.wrapping_add(step.wrapping_mul(factor)),
                2 => level = level.wrapping_add(step).wrapping_add(jitter),
                3 => (level, step) = (level.wrapping_add(step), step.wrapping_add(jitter)),
                4 if rng.u8(..4) == 0 => level = level.wrapping_add(jitter),
                5 => level = wide(rng),
                _ => {}
            }
            let integer = if kind == 6 { level.wrapping_add(jitter) } else { level };
            values.push(match (ty, decimals) {
                _ if rng.f64() < surprises => extreme(rng, ty),
                (NumberType::F32, Some(places)) => {
                    (integer as f32 / 10f32.powi(places)).to_bits().into()
                }
                (NumberType::F64, Some(places)) => (integer as f64 / 10f64.powi(places)).to_bits(),
                _ => integer as u64,
            });
        }
    }
    let mask = if ty == NumberType::Bool { 1 } else { u64::MAX >> (64 - 8 * ty.size()) };
    values.into_iter().take(count).map(|bits| bits & mask).collect()
}

/// The ends of the range, which for floats are -0.0, NaNs with payloads and subnormals.
fn extreme(rng: &mut Rng, ty: NumberType) -> u64 {
    let sign = 1 << (8 * ty.size() - 1);
    [0, 1, sign, sign - 1, u64::MAX, u64::MAX - 77, f32::INFINITY.to_bits().into(), rng.u64(..)]
        [rng.usize(..8)]
}

/// Bytes that repeat in part, with markers and escapes among them.
pub fn bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let (mut bytes, repeats) = (Vec::new(), rng.f64());
    while bytes.len() < len {
        match rng.u8(..8) {
            0 => bytes.extend([0x1e, [0xc0, 0xc1, 0x1e, 0xe0][rng.usize(..4)]]),
            _ if !bytes.is_empty() && rng.f64() < repeats => {
                let (start, most) = (rng.usize(..bytes.len()), [12, 40, 600][rng.usize(..3)]);
                (start..start + rng.usize(..most)).for_each(|index| bytes.push(bytes[index]));
            }
            _ => bytes.extend((0..rng.usize(..30)).map(|_| rng.u8(..))),
        }
    }
    bytes.truncate(len);
    bytes
}

pub fn text(rng: &mut Rng, len: usize) -> String {
    let words = ["motor ", "stalled", " at ", "°C", "\u{1e}", "温度", "\"", ",", "\n", "0", "17"];
    let mut text = String::new();
    while text.len() < len {
        text.push_str(words[rng.usize(..words.len())]);
    }
    text
}
