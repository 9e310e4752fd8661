#!/usr/bin/env bash
# Builds the ledger's programs in FOLDER, and holds each engine against each on the emulated GPU.
#
#   examples/ledger/run.sh FOLDER [FLAGS OF rocpmc matrix]
#
# It needs rocpmc, hipcc and python3 on PATH, and rocBLAS in $ROCM_PATH/lib. In its place, DEBIAN_ROCM
# may name the folder into which scripts/library_tests.py has unpacked Debian's packages.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
mkdir -p "${1:?name a folder for the programs and the evidence}"
cd "$1"
shift

for program in block_attention mfma_attention stream_k or_tree; do
  hipcc -O3 -gline-tables-only --offload-arch=gfx942 -I"$here/../hip" "$here/$program.hip" -o $program
done

libraries=${ROCM_PATH:-/opt/rocm}/lib
export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
loader=()
if [ -n "${DEBIAN_ROCM:-}" ]; then
  # These packages need a newer C library than the system's may be, and bring their own loader.
  libraries=$DEBIAN_ROCM/usr/lib/x86_64-linux-gnu
  loader=(env ROCBLAS_TENSILE_LIBPATH="$(echo "$libraries"/rocblas/*/library)")
  loader+=("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries")
fi
cc -O2 "$here/library_gemm.c" -o library_gemm.bin "$libraries"/librocblas.so.? "$libraries/libamdhip64.so" -Wl,--allow-shlib-undefined
printf '#!/usr/bin/env bash\nexec %s ./library_gemm.bin "$@"\n' "${loader[*]@Q}" >library_gemm
chmod +x library_gemm

python3 -m venv python
python/bin/pip install --quiet --disable-pip-version-check numpy iree-base-compiler==3.14.0 iree-base-runtime==3.14.0
cp "$here/transformer.py" "$here/ledger.toml" .
for stage in prefill decode; do
  python/bin/python transformer.py $stage gfx942
done

exec rocpmc matrix ledger.toml "$@"
