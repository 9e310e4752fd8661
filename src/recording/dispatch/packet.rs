//! The 64 bytes with which a runtime asks the hardware for a launch.

use serde::{Deserialize, Serialize};

use super::Shape;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DispatchPacket {
    pub dimensions: u8,
    pub workgroup: [u32; 3],
    /// In work-items.
    pub grid: [u32; 3],
    /// For each work-item.
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    /// The address of the kernel's descriptor.
    pub descriptor: u64,
    pub arguments: u64,
}

impl DispatchPacket {
    pub fn from_words(words: &[u32; 16]) -> Self {
        let pair = |at: usize| u64::from(words[at + 1]) << 32 | u64::from(words[at]);
        Self {
            dimensions: (words[0] >> 16 & 3) as u8,
            workgroup: [words[1] & 0xffff, words[1] >> 16, words[2] & 0xffff],
            grid: [words[3], words[4], words[5]],
            scratch_bytes: words[6],
            lds_bytes: words[7],
            descriptor: pair(8),
            arguments: pair(10),
        }
    }

    /// As far as a kernel has a use for them.
    pub fn words(&self) -> [u32; 16] {
        let ([x, y, z], mut words) = (self.workgroup, [0; 16]);
        words[..3].copy_from_slice(&[u32::from(self.dimensions) << 16, x | y << 16, z]);
        words[3..6].copy_from_slice(&self.grid);
        (words[6], words[7]) = (self.scratch_bytes, self.lds_bytes);
        for (at, address) in [(8, self.descriptor), (10, self.arguments)] {
            (words[at], words[at + 1]) = (address as u32, (address >> 32) as u32);
        }
        words
    }

    pub fn shape(&self) -> Shape {
        Shape {
            grid: self.grid.map(u64::from),
            workgroup: self.workgroup,
            lds_bytes: Some(self.lds_bytes),
            scratch_bytes: Some(self.scratch_bytes),
        }
    }
}
