//! The limits of the format. Writers stay within them, and readers check them before taking memory.

/// The most bytes that a frame stores after its length.
pub const MAX_FRAME_LEN: usize = 128 << 20;

/// The most bytes that a block decodes to: each entry at its type's size, plus all text and bytes.
pub const MAX_DECODED_LEN: usize = 64 << 20;

/// The most bytes in a blob, which is what an Arrow array can hold.
pub const MAX_BLOB_LEN: usize = i32::MAX as usize;

/// The most leaf columns in a schema, and variants in an enum. Each element of a fixed array is a
/// column.
pub const MAX_COLUMNS: usize = 4096;

/// How deep structs, arrays and lists may nest, the record itself included.
pub const MAX_DEPTH: usize = 16;

/// The most lists and optional fields on the path to a column.
pub const MAX_LEVEL: u8 = 15;

/// The most bytes in the name of a device.
pub const MAX_DEVICE_LEN: usize = 64;

/// The most streams in a journal.
pub const MAX_JOURNAL_STREAMS: usize = 8;
