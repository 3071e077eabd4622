//! Keeping gains, and not noise.
