//! Behaviour that Go's standard library decides, and that templates depend on.

pub(crate) mod json;
pub(crate) mod print;
pub(crate) mod printf;
pub(crate) mod re2;
pub(crate) mod strconv;
