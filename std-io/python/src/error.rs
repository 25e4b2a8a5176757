//! Errors as Python's exceptions.

use std::io;

use pyo3::{PyErr, import_exception};

import_exception!(siltlog._errors, Error);
import_exception!(siltlog._errors, DamageError);
import_exception!(siltlog._errors, ArgumentError);

pub fn raise(error: siltlog::Error) -> PyErr {
    use siltlog::Error::*;

    let (message, mut cause) = (error.to_string(), &error);
    while let InFile { cause: inner, .. } = cause {
        cause = inner;
    }
    match cause {
        Damaged(_) => {
            DamageError::new_err(message.replace("use `skip_damaged`", "pass skip_damaged=True"))
        }
        Open { cause, .. } | Upload { cause, .. } | Io(cause) => {
            io::Error::new(cause.kind(), message).into()
        }
        NoFiles(_) => io::Error::new(io::ErrorKind::NotFound, message).into(),
        Exists(_) => io::Error::new(
            io::ErrorKind::AlreadyExists,
            format!("{message}; pass overwrite=True to replace it"),
        )
        .into(),
        Filter(_)
        | NoSuchStream { .. }
        | NoSuchColumn { .. }
        | DuplicateField(_)
        | UnsupportedType { .. } => ArgumentError::new_err(message),
        _ => Error::new_err(message),
    }
}
