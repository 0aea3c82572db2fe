# Shared by the scripts beside it: installs what is missing, and builds into the virtual environment .venv.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

build_packages=(g++ cmake ninja-build ccache lld llvm-19-dev zlib1g-dev libzstd-dev libcli11-dev libeigen3-dev
  libfmt-dev libhwy-dev libminizip-dev libtomlplusplus-dev libxxhash-dev rapidjson-dev python3-dev python3-venv)

# Checkouts in different folders then share compiled objects.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

say() { echo "== $*" >&2; }

install_debian_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This system has no dpkg, so it needs its own equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { say "Install these as root, then try again: ${missing[*]}"; exit 1; }
    as_root=(sudo)
  fi
  say "Installing Debian packages: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Takes the name of a list in scripts/requirements.
install_python_packages() {
  local lists=$root/scripts/requirements stamp=$venv/installed-$1 python=python3
  [[ -x /usr/bin/python3 ]] && python=/usr/bin/python3
  [[ -x $venv/bin/pip ]] || "${PYTHON:-$python}" -m venv "$venv"
  cat "$lists"/*.txt | cmp -s - "$stamp" && return
  say "Installing into .venv: $(grep -hv '^[#-]' "$lists/run.txt" "$lists/$1.txt" | sort -u | xargs)"
  "$venv/bin/pip" install --quiet --requirement "$lists/$1.txt"
  cat "$lists"/*.txt >"$stamp"
}

# Takes the name of a folder in build/, then CMake options as NAME=VALUE.
build_and_install() {
  local option settings=(--config-settings "build-dir=build/$1")
  for option in "${@:2}"; do settings+=(--config-settings "cmake.define.$option"); done
  say "Building in build/$1 (a few minutes the first time)"
  "$venv/bin/pip" install --quiet --no-build-isolation --no-deps "${settings[@]}" "$root"
}
