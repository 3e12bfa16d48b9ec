# shellcheck shell=bash
# What run.sh, test.sh and .ci/run share. Sourcing it moves to the top of the checkout.

# A relative Kokkos_ROOT means relative to where the user stands.
if [[ -n ${Kokkos_ROOT:-} && $Kokkos_ROOT != /* ]]; then
  export Kokkos_ROOT=$PWD/$Kokkos_ROOT
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# Installs those of the named apt packages that are missing. Other systems get the list.
install_packages() {
  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed for you. Install your system's equivalents of:"
    printf '  %s\n' "$@"
    return
  fi

  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing with apt: ${missing[*]}"
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# One job a core, but no more than fit in memory at 2 GiB each, within a container's limit too.
parallel_jobs() {
  local cores bytes limit
  cores=$(env -u OMP_NUM_THREADS nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  bytes=$(awk '/^MemAvailable:/ { printf "%.0f", $2 * 1024 }' /proc/meminfo 2>/dev/null || true)
  bytes=${bytes:-$((cores << 31))}
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then
    bytes=$limit
  fi
  local fit=$((bytes >> 31))
  echo $((fit < 1 ? 1 : fit < cores ? fit : cores))
}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}

# Takes a script's arguments, [PRESET] [-DOPTION=VALUE...]; installs, configures, and sets $preset.
configure() {
  local usage="usage: $0 [serial|openmp|cuda|hip] [-DOPTION=VALUE...]   (default: openmp; honours Kokkos_ROOT)"
  preset=openmp
  case ${1:-} in
    serial | openmp | cuda | hip) preset=$1 && shift ;;
    '' | -D*) ;;
    -h | --help) echo "$usage" && exit 0 ;;
    *) printf '%s\n' "unknown preset '$1'" "$usage" >&2 && exit 2 ;;
  esac

  # Debian 12 packages neither GCC 16 nor CMake 4.4, and the configure step says if one is too old.
  local packages=(ninja-build libhwy-dev nlohmann-json3-dev libeigen3-dev doctest-dev libbenchmark-dev)
  if [[ -z ${Kokkos_ROOT:-} ]]; then
    packages+=(libtrilinos-kokkos-dev)
  fi
  install_packages "${packages[@]}"
  cmake --preset "$preset" "$@"
}
