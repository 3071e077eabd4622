//! openevolve
