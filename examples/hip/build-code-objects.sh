#!/bin/sh
# Rebuilds the code objects that `rocpmc sim` loads. Needs clang and lld, but no ROCm.
# usage: build-code-objects.sh [FOLDER [ARCH...]]     CLANG names the compiler (clang-22).
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here/../../src/sim/code}
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201

# build NAME FLAG KERNEL...: one code object with all these kernels.
build() {
    file=$out/$1-$arch.hsaco flag=$2
    shift 2
    printf '#include "%s.hip"\n' "$@" |
        "${CLANG:-clang-22}" -x hip - -I "$here" "$flag" -O3 -Wall -Werror --offload-arch="$arch" \
            --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -fuse-cuid=none \
            -fno-ident -o "$file"
    chmod 644 "$file"
}

for arch; do
    build model -UFIXED stream_copy gemm_mfma transpose advance_step fma_chain triad_f64 \
        strided_read reduce_sum histogram
    build fixed -DFIXED transpose strided_read
done
