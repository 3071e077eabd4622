//! holdout
