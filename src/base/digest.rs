//! Hashes as text. File names and stored ids are made of them, so their form must stay.

use sha2::{Digest, Sha256};

/// The first hexadecimal digits of the SHA-256.
pub fn digest(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    let mut hex = hexadecimal(&Sha256::digest(bytes));
    hex.truncate(digits);
    hex
}

/// Names a code object, in tables and as a file.
pub fn code_hash(bytes: &[u8]) -> String {
    digest(bytes, 16)
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first example of FIPS 180-2.
    #[test]
    fn a_digest_is_the_start_of_the_sha256() {
        let whole = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(digest("abc", 64), whole);
        assert_eq!(digest("abc", 13), whole[..13]);
    }
}
