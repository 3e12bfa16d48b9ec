#!/usr/bin/env bash
# Builds the benchmark and runs its suites. Flags that start with two dashes, such as --quick, go to bench/run.py.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

for_cmake=()
while (($# > 0)) && [[ $1 != --* ]]; do
  for_cmake+=("$1")
  shift
done
configure "${for_cmake[@]}"
python3 -c 'import matplotlib' 2>/dev/null || install_packages python3-matplotlib
cmake --build --preset "$preset" --target epifuse_bench
exec python3 bench/run.py "build/$preset/bin/epifuse_bench" --out "build/$preset/results" "$@"
