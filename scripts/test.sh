#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

configure "$@"
cmake --build --preset "$preset"
ctest --preset "$preset"
