//! Logging from interrupts, and from the handlers of a panic or a brown-out.
//!
//! All of it rests on short [`critical_section`]s, so it needs no atomic read-modify-write. A push
//! to the writer itself, which can take long, never runs inside one.

mod messages;
mod queue;
mod shared;

pub use messages::{Message, Messages};
pub use queue::Queue;
pub use shared::Shared;

#[doc(hidden)]
pub use critical_section;
