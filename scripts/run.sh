#!/usr/bin/env bash
# Installs what is missing, builds the first example and runs it.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

example=epifuse_example_01_first_call
configure "$@"
cmake --build --preset "$preset" --target "$example"
"build/$preset/bin/$example"
