//! Makes the files of a new mission, from a template or from an OpenEvolve task.

pub mod openevolve;
pub mod scaffold;
pub mod template;
