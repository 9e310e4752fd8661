#!/usr/bin/env bash
# Installs the committed HEAD in three ways, deletes every source and build folder, and profiles and
# analyzes with each installation in an empty folder. Needs git, Rust, a C compiler, binutils and
# Python 3. With a folder as its argument, the wheel is kept there.
#
# With --quick, it installs only the package of the working tree, unoptimized, and shares the
# checkout's compiled dependencies.
set -euo pipefail
oldest_glibc=2.28
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
[ "${1-}" = --quick ] || wheels=${1:+$(realpath -m "$1")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Takes the crate's source folder, and flags for `cargo install`.
install_package() {
  echo "== cargo install of the package"
  (cd "$1" && cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$work/packaged")
  # The archive's times are old, and cargo would take earlier builds for newer.
  tar -xzf packaged/package/rocpmc-*.crate --touch --one-top-level=package --strip-components=1
  (cd package && cargo install --quiet --locked --path . --root "$work/from-package" "${@:2}")
}

try_installation() (
  mkdir "empty-$1"
  cd "empty-$1"
  export ROCPMC_CACHE_DIR=$work/cache-$1
  rocpmc=$work/$1/bin/rocpmc
  "$rocpmc" -q demo >demo.txt
  grep -q lds_bank_conflicts demo.txt
  "$rocpmc" -q profile -p before -- "$rocpmc" -q sim
  "$rocpmc" -q profile -p after -- "$rocpmc" -q sim --fixed
  "$rocpmc" -q analyze before -o report.html
  grep -q transpose report.html
  "$rocpmc" -q diff before after --fail-if 'total > 5%' >diff.txt
  grep -q '^Faster' diff.txt
  echo "$1: it profiles, analyzes and compares"
)

if [ "${1-}" = --quick ]; then
  CARGO_INCREMENTAL=0 install_package "$repository" --debug --target-dir "${CARGO_TARGET_DIR:-$repository/target}"
  rm -rf package packaged
  try_installation from-package
  exit
fi

git clone --quiet "$repository" checkout
# One target folder, so that the dependencies are compiled once for each linker.
export CARGO_TARGET_DIR=$work/target

echo "== cargo install --git"
cargo install --quiet --locked --git "file://$work/checkout" --root from-git rocpmc

install_package checkout

echo "== pip install of a wheel for glibc $oldest_glibc"
python3 -m venv builder
builder/bin/pip install --quiet --disable-pip-version-check 'maturin[zig]>=1.8,<2'
(cd checkout && PATH=$work/builder/bin:$PATH maturin build --quiet --release --zig \
  --compatibility "manylinux_${oldest_glibc/./_}" --out "$work/wheels")
python3 -m venv from-wheel
from-wheel/bin/pip install --quiet --disable-pip-version-check --no-index wheels/rocpmc-*.whl
[ -z "$wheels" ] || install -D -m 644 -t "$wheels" wheels/rocpmc-*.whl

cp checkout/examples/notebook.ipynb .
rm -rf checkout package packaged target builder
for installation in from-git from-package from-wheel; do
  try_installation "$installation"
done

from-wheel/bin/pip install --quiet --disable-pip-version-check pandas nbclient ipykernel
ROCPMC_CACHE_DIR=$work/cache-from-wheel from-wheel/bin/jupyter execute notebook.ipynb 2>log ||
  { cat log >&2; exit 1; }
echo "from-wheel: the notebook runs"

# maturin checks the program, but cannot see the libraries inside it.
newest=$(objdump -T from-wheel/bin/rocpmc cache-from-wheel/*.so | grep -o 'GLIBC_[0-9.]*' | sort -uV | tail -n 1)
echo "the wheel's program and libraries need $newest"
[ "$(printf '%s\n' "$newest" "GLIBC_$oldest_glibc" | sort -V | tail -n 1)" = "GLIBC_$oldest_glibc" ]
