//! Random histories below the limits, and the means to run them and to cut them short.

pub(super) mod driver;
pub(super) mod histories;
pub(super) mod shrink;
