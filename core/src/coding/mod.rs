//! The codings, each on slices and usable without the rest of the crate.
//!
//! Every encoder has a `const fn` that bounds its output, and answers a short buffer with
//! [`Error::OutputFull`]. Every decoder answers bad input with an [`Error`], never a panic.

pub mod bitpack;
pub(crate) mod cursor;
pub mod deflate;
pub mod dictionary;
pub mod hybrid;
pub mod numeric;
pub mod vint;

/// Why a coding could not finish. The output holds nothing usable afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum Error {
    /// The output is too short; the coding's size bound always suffices.
    #[error("the output buffer is too short")]
    OutputFull,
    /// The input ends in the middle of a value.
    #[error("the input ends in the middle of a value")]
    Truncated,
    /// The input breaks a rule of the coding, or a value does not fit the stated width.
    #[error("the input breaks a rule of its coding")]
    Invalid,
}

/// The kernels that run anywhere. Hosts have vector twins of them in the `siltlog` crate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plain;
