//! Other tools' logs.
