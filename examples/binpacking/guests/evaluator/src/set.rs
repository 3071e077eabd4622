//! A set of bin packing instances.

use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Set {
    pub capacity: u32,
    pub instances: Vec<Instance>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Instance {
    pub name: String,
    /// Sizes, in order of arrival.
    pub items: Vec<u32>,
}

impl Set {
    /// The bins needed if items could be cut to fit.
    pub fn lower_bound(&self) -> u64 {
        let bound = |instance: &Instance| {
            let volume: u64 = instance.items.iter().copied().map(u64::from).sum();
            volume.div_ceil(self.capacity.into())
        };
        self.instances.iter().map(bound).sum()
    }
}
