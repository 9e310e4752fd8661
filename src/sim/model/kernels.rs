//! What each kernel in `examples/hip` does. Instruction counts are those of its code for gfx942.

#[derive(Clone, Copy)]
pub struct Description {
    pub name: &'static str,
    /// The parameter types, mangled.
    pub parameters: &'static str,
    pub workgroups: [u32; 2],
    pub workgroup: [u32; 2],
    pub mix: Mix,
    pub loads: Access,
    pub stores: Access,
    pub atomics: Access,
    pub lds: Lds,
    /// The share of reads that L2 serves.
    pub l2_hit_rate: f64,
    /// The share of lanes that are active in a vector instruction.
    pub active_lanes: f64,
    /// The life of a wave when no unit is saturated.
    pub wave_cycles: f64,
}

/// Instructions that a wave executes, on average. Memory instructions are counted elsewhere.
#[derive(Clone, Copy)]
pub struct Mix {
    pub int32: f64,
    pub int64: f64,
    pub moves: f64,
    pub conversions: f64,
    pub add_f32: f64,
    pub fma_f32: f64,
    pub fma_f64: f64,
    /// Each multiplies 32 x 2 by 2 x 32 values.
    pub mfma_f32: f64,
    pub salu: f64,
    pub smem: f64,
    pub branches: f64,
    pub barriers: f64,
    pub waits: f64,
}

/// Vector memory instructions of one kind.
#[derive(Clone, Copy)]
pub struct Access {
    /// Per wave.
    pub instructions: f64,
    /// The share of lanes that take part.
    pub lanes: f64,
    pub lane_bytes: f64,
    /// From one lane's address to the next one's.
    pub stride_bytes: f64,
}

/// Per wave of 64.
#[derive(Clone, Copy)]
pub struct Lds {
    pub reads: f64,
    pub writes: f64,
    /// Moved by one instruction. The banks serve 32 lanes of up to 4 bytes in a cycle.
    pub lane_bytes: [f64; 2],
    /// How many lanes of a read wait for the same bank.
    pub read_conflict_ways: f64,
}

const fn contiguous(instructions: f64, lane_bytes: f64) -> Access {
    Access {
        instructions,
        lanes: 1.0,
        lane_bytes,
        stride_bytes: lane_bytes,
    }
}

const NO_ACCESS: Access = contiguous(0.0, 4.0);

const NO_LDS: Lds = Lds {
    reads: 0.0,
    writes: 0.0,
    lane_bytes: [4.0, 4.0],
    read_conflict_ways: 1.0,
};

/// What it takes to find one element in two arrays.
const ADDRESSING: Mix = Mix {
    int32: 1.0,
    int64: 3.0,
    moves: 1.0,
    conversions: 0.0,
    add_f32: 0.0,
    fma_f32: 0.0,
    fma_f64: 0.0,
    mfma_f32: 0.0,
    salu: 0.0,
    smem: 1.0,
    branches: 0.0,
    barriers: 0.0,
    waits: 2.0,
};

const STREAM_COPY: Description = Description {
    name: "stream_copy",
    parameters: "PKdPd",
    workgroups: [1 << 17, 1],
    workgroup: [256, 1],
    mix: ADDRESSING,
    loads: contiguous(1.0, 8.0),
    stores: contiguous(1.0, 8.0),
    atomics: NO_ACCESS,
    lds: NO_LDS,
    l2_hit_rate: 0.0,
    active_lanes: 1.0,
    wave_cycles: 1500.0,
};

/// Its loop runs 32 times.
const GEMM_MFMA: Description = Description {
    name: "gemm_mfma",
    parameters: "PKfS0_Pf",
    workgroups: [64, 64],
    mix: Mix {
        int32: 38.0 + 32.0 * 8.0,
        int64: 16.0 + 32.0 * 8.0,
        moves: 33.0 + 32.0 * 4.0,
        mfma_f32: 32.0 * 8.0,
        salu: 4.0 + 32.0 * 2.0,
        smem: 2.0,
        branches: 32.0,
        barriers: 32.0 * 2.0,
        waits: 1.0 + 32.0 * 10.0,
        ..ADDRESSING
    },
    loads: contiguous(32.0 * 8.0, 4.0),
    stores: contiguous(16.0, 4.0),
    lds: Lds {
        reads: 32.0 * 8.0,
        writes: 32.0 * 4.0,
        lane_bytes: [8.0, 8.0],
        ..NO_LDS
    },
    l2_hit_rate: 0.875,
    wave_cycles: 50_000.0,
    ..STREAM_COPY
};

const TRANSPOSE: Description = Description {
    name: "transpose",
    parameters: "PKtPt",
    workgroups: [256, 256],
    workgroup: [64, 4],
    mix: Mix {
        int32: 40.0,
        int64: 32.0,
        moves: 29.0,
        salu: 3.0,
        barriers: 1.0,
        waits: 33.0,
        ..ADDRESSING
    },
    loads: contiguous(16.0, 2.0),
    stores: contiguous(16.0, 2.0),
    lds: Lds {
        reads: 16.0,
        writes: 16.0,
        lane_bytes: [2.0, 2.0],
        read_conflict_ways: 32.0,
    },
    wave_cycles: 4000.0,
    ..STREAM_COPY
};

const ADVANCE_STEP: Description = Description {
    name: "advance_step",
    parameters: "Pj",
    workgroups: [1, 1],
    workgroup: [64, 1],
    mix: Mix {
        int32: 2.0,
        int64: 0.0,
        moves: 0.0,
        ..ADDRESSING
    },
    loads: contiguous(1.0, 4.0),
    stores: contiguous(1.0, 4.0),
    ..STREAM_COPY
};

/// Its loop runs 64 times.
const FMA_CHAIN: Description = Description {
    name: "fma_chain",
    parameters: "Pfff",
    workgroups: [1 << 12, 1],
    mix: Mix {
        int64: 1.0,
        moves: 2.0,
        conversions: 1.0,
        fma_f32: 64.0 * 64.0,
        salu: 1.0 + 64.0 * 2.0,
        smem: 2.0,
        branches: 64.0,
        ..ADDRESSING
    },
    loads: NO_ACCESS,
    stores: contiguous(1.0, 4.0),
    wave_cycles: 20_000.0,
    ..STREAM_COPY
};

const TRIAD_F64: Description = Description {
    name: "triad_f64",
    parameters: "PKdS0_Pdd",
    mix: Mix {
        int64: 4.0,
        fma_f64: 1.0,
        ..ADDRESSING
    },
    loads: contiguous(2.0, 8.0),
    ..STREAM_COPY
};

const STRIDED_READ: Description = Description {
    name: "strided_read",
    parameters: "PKfPf",
    workgroups: [1 << 15, 1],
    mix: Mix {
        int32: 2.0,
        int64: 2.0,
        moves: 6.0,
        ..ADDRESSING
    },
    loads: Access {
        stride_bytes: 128.0,
        ..contiguous(1.0, 4.0)
    },
    stores: contiguous(1.0, 4.0),
    ..STREAM_COPY
};

/// The four waves of a workgroup add 9 times between them, and one of them stores one value.
const REDUCE_SUM: Description = Description {
    name: "reduce_sum",
    parameters: "PKfPf",
    workgroups: [1 << 18, 1],
    mix: Mix {
        int32: 10.0,
        int64: 1.0,
        moves: 3.25,
        add_f32: 2.25,
        salu: 17.75,
        branches: 8.0,
        barriers: 8.0,
        waits: 12.5,
        ..ADDRESSING
    },
    loads: contiguous(1.0, 4.0),
    stores: Access {
        lanes: 1.0 / 64.0,
        ..contiguous(0.25, 4.0)
    },
    lds: Lds {
        reads: 2.5,
        writes: 3.25,
        ..NO_LDS
    },
    active_lanes: 0.90625,
    wave_cycles: 3000.0,
    ..STREAM_COPY
};

/// The lanes of a wave scatter over all 1,024 bytes of the bins.
const HISTOGRAM: Description = Description {
    name: "histogram",
    parameters: "PKjPj",
    workgroups: [1 << 14, 1],
    mix: Mix {
        int32: 2.0,
        int64: 1.0,
        moves: 5.0,
        ..ADDRESSING
    },
    loads: contiguous(1.0, 4.0),
    stores: NO_ACCESS,
    atomics: Access {
        stride_bytes: 16.0,
        ..contiguous(1.0, 4.0)
    },
    wave_cycles: 36_000.0,
    ..STREAM_COPY
};

pub const KERNELS: [Description; 9] = [
    STREAM_COPY,
    GEMM_MFMA,
    TRANSPOSE,
    ADVANCE_STEP,
    FMA_CHAIN,
    TRIAD_F64,
    STRIDED_READ,
    REDUCE_SUM,
    HISTOGRAM,
];

/// The same sources with `-DFIXED`.
pub const FIXED: [Description; 2] = [
    Description {
        mix: Mix {
            salu: 4.0,
            ..TRANSPOSE.mix
        },
        lds: Lds {
            read_conflict_ways: 1.0,
            ..TRANSPOSE.lds
        },
        ..TRANSPOSE
    },
    Description {
        mix: ADDRESSING,
        loads: contiguous(1.0, 4.0),
        ..STRIDED_READ
    },
];

pub const COPYING: Description = STREAM_COPY;
pub const COMPUTING: Description = FMA_CHAIN;

impl Description {
    pub fn symbol(&self) -> String {
        self.symbol_as(self.name)
    }

    pub fn symbol_as(&self, name: &str) -> String {
        format!("_Z{}{name}{}", name.len(), self.parameters)
    }

    /// On a GPU without MFMA instructions, each lane does its 32 multiply-adds of one by itself.
    pub fn without_matrix_cores(mut self) -> Self {
        self.mix.fma_f32 += 32.0 * self.mix.mfma_f32;
        self.mix.mfma_f32 = 0.0;
        self
    }
}

impl Mix {
    /// MFMA instructions are among them.
    pub fn valu(&self) -> f64 {
        let integer = self.int32 + self.int64 + self.moves + self.conversions;
        integer + self.add_f32 + self.fma_f32 + self.fma_f64 + self.mfma_f32
    }
}
