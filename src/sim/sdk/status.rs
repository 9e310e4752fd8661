//! Statuses, whose numbers depend on the version.

use std::ffi::CStr;

use crate::sim::interface::Version;

pub type Outcome<T = ()> = Result<T, Status>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// From SDK 0.5 on.
    number: u32,
    name: &'static CStr,
}

macro_rules! statuses {
    ($($constant:ident $number:literal $name:literal)*) => {
        $(pub const $constant: Status = Status { number: $number, name: $name };)*
        const ALL: &[Status] = &[$($constant),*];
    };
}

statuses! {
    SUCCESS 0 c"ROCPROFILER_STATUS_SUCCESS"
    ERROR 1 c"ROCPROFILER_STATUS_ERROR"
    CONTEXT_NOT_FOUND 2 c"ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND"
    AGENT_NOT_FOUND 7 c"ROCPROFILER_STATUS_ERROR_AGENT_NOT_FOUND"
    COUNTER_NOT_FOUND 8 c"ROCPROFILER_STATUS_ERROR_COUNTER_NOT_FOUND"
    CONTEXT_CONFLICT 12 c"ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT"
    CONTEXT_ID_NOT_ZERO 13 c"ROCPROFILER_STATUS_ERROR_CONTEXT_ID_NOT_ZERO"
    ALREADY_CONFIGURED 15 c"ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED"
    LOCKED 16 c"ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED"
    NOT_IMPLEMENTED 17 c"ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED"
    INCOMPATIBLE_ABI 18 c"ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI"
    INVALID_ARGUMENT 19 c"ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT"
    DIMENSION_NOT_FOUND 23 c"ROCPROFILER_STATUS_ERROR_DIM_NOT_FOUND"
    AST_NOT_FOUND 26 c"ROCPROFILER_STATUS_ERROR_AST_NOT_FOUND"
    CONFIG_NOT_FOUND 30 c"ROCPROFILER_STATUS_ERROR_PROFILE_NOT_FOUND"
    EXCEEDS_HW_LIMIT 38 c"ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT"
    ARCH_NOT_SUPPORTED 39 c"ROCPROFILER_STATUS_ERROR_AGENT_ARCH_NOT_SUPPORTED"
}

impl Status {
    /// SDK 0.4 lacks `CONTEXT_ID_NOT_ZERO`, so all that follow it are one lower.
    pub fn number(self, version: Version) -> u32 {
        match (version, self.number) {
            (Version::V0_4, 13) => ERROR.number,
            (Version::V0_4, 14..) => self.number - 1,
            _ => self.number,
        }
    }
}

pub fn name(number: u32, version: Version) -> Option<&'static CStr> {
    let status = ALL.iter().find(|status| status.number(version) == number);
    status.map(|status| status.name)
}
