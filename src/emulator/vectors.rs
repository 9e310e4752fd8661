//! Chooses the host's vector instructions at run time.
//!
//! The emulator's loops are plain Rust over 16 lanes. [`vectorized`] compiles such a function once
//! for each level, so all levels give the same results.

use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::base::os::guest::write_to_stderr;

pub const PORTABLE: u8 = 0;
pub const AVX2: u8 = 1;
pub const AVX512: u8 = 2;

const VARIABLE: &str = "ROCPMC_VECTORS";

/// Never more than the processor has.
static CHOSEN_LEVEL: AtomicU8 = AtomicU8::new(PORTABLE);

#[inline(always)]
pub fn level() -> u8 {
    CHOSEN_LEVEL.load(Ordering::Relaxed)
}

pub(super) fn choose() {
    static CHOSEN: Once = Once::new();
    CHOSEN.call_once(|| {
        let wanted = std::env::var(VARIABLE).unwrap_or_default();
        let most = match wanted.to_ascii_lowercase().as_str() {
            "portable" => PORTABLE,
            "avx2" => AVX2,
            "avx512" | "" => AVX512,
            _ => {
                write_to_stderr(&format!(
                    "rocpmc: warning: {VARIABLE}={wanted:?} is ignored; give portable, avx2 or avx512\n"
                ));
                AVX512
            }
        };
        CHOSEN_LEVEL.store(supported().min(most), Ordering::Relaxed);
    });
}

fn supported() -> u8 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
            let is_wide =
                has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
            return if is_wide { AVX512 } else { AVX2 };
        }
    }
    PORTABLE
}

/// Defines a function that runs the best of its compiled forms. What it calls must be inlined.
/// Its body may read the constant `LEVEL`.
macro_rules! vectorized {
    ($(#[$doc:meta])* $vis:vis fn $name:ident($($argument:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        #[allow(unsafe_code)]
        $vis fn $name($($argument: $ty),*) $(-> $result)? {
            #[inline(always)]
            fn body<const LEVEL: u8>($($argument: $ty),*) $(-> $result)? $body
            #[inline(never)]
            fn portable($($argument: $ty),*) $(-> $result)? {
                body::<{ $crate::emulator::vectors::PORTABLE }>($($argument),*)
            }
            #[cfg(target_arch = "x86_64")]
            {
                use $crate::emulator::vectors;
                #[target_feature(enable = "avx2,fma,bmi2,lzcnt,popcnt")]
                fn avx2($($argument: $ty),*) $(-> $result)? {
                    body::<{ vectors::AVX2 }>($($argument),*)
                }
                #[target_feature(enable = "avx512bw,avx512cd,avx512dq,avx512vl,bmi2,lzcnt,popcnt")]
                fn avx512($($argument: $ty),*) $(-> $result)? {
                    body::<{ vectors::AVX512 }>($($argument),*)
                }
                match vectors::level() {
                    // SAFETY: the level is that of features which the processor was seen to have.
                    vectors::AVX512 => return unsafe { avx512($($argument),*) },
                    // SAFETY: likewise.
                    vectors::AVX2 => return unsafe { avx2($($argument),*) },
                    _ => {}
                }
            }
            portable($($argument),*)
        }
    };
}
pub(crate) use vectorized;
