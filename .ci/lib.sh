# shellcheck shell=bash
# What the scripts in steps/ and real/ share. .ci/check runs them from the project's folder, and sets:
#   WORK       an empty folder of the script's own
#   DOWNLOADS  a folder that all scripts of one run share
#   CI_FULL    1 for every case, or empty for a sample
#   CI_SEED    the seed of the sample
set -euo pipefail
: "${WORK:?run this script through .ci/check}" "${DOWNLOADS:?}"

# Say that a part of the check is left out, and why. .ci/check repeats it at the end.
skip() { echo "skipped: $*"; }

skip_the_rest() {
  skip "$@"
  exit 0
}

# sample N COMMAND...: let the command run N of its cases, or with --full, all. See tests/sampling.py.
sample() {
  if [ -n "$CI_FULL" ]; then "${@:2}"; else CI_SAMPLE=$1 "${@:2}"; fi
}

# once NAME COMMAND...: run the command unless this run has done so. A script in another lane waits for it.
once() (
  flock 9
  if [ ! -e "$DOWNLOADS/$1.done" ]; then
    "${@:2}" 9>&- || exit
    touch "$DOWNLOADS/$1.done"
  fi
) 9> "$DOWNLOADS/$1.lock"

# The README's test command has three steps: make .venv, install into it, and run pytest.
readme_command=$(grep -m1 '&& .venv/bin/pytest' README.md)

install_as_the_readme_says() {
  local steps=${readme_command% && *}
  # To make an existing .venv again with another Python would break it.
  if [ -x .venv/bin/pip ]; then steps=${steps#* && }; fi
  bash -c "$steps"
}

need_venv() { once venv install_as_the_readme_says; }

can_install() { [ "$(id -u)" = 0 ] && grep -qx ID=debian /etc/os-release; }

need_debian() {
  can_install || skip_the_rest "this check takes its programs from Debian's packages, and needs root on Debian"
  once apt-lists apt-get -qq update
}

# need_packages PACKAGE...: install those that are missing. For one that would start a daemon, use `unpack`.
need_packages() {
  local package missing=()
  for package; do
    if command -v "$package" > /dev/null; then continue; fi
    if [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2> /dev/null)" != installed ]; then
      missing+=("$package")
    fi
  done
  if [ ${#missing[@]} -gt 0 ]; then
    need_debian
    DEBIAN_FRONTEND=noninteractive flock "$DOWNLOADS/dpkg.lock" \
      apt-get -qq install -y --no-install-recommends "${missing[@]}" > /dev/null
  fi
}

# unpack FOLDER PACKAGE...: unpack Debian's packages without installing them, so that no service starts.
unpack() {
  need_debian
  local package downloaded
  downloaded=$(mktemp -d -p "$WORK")
  (cd "$downloaded" && apt-get -qq -o APT::Sandbox::User=root download "${@:2}")
  for package in "$downloaded"/*.deb; do dpkg -x "$package" "$1"; done
}

need_builds() {
  need_debian
  export CONTAINERD_BUILDS=$DOWNLOADS/builds
  once builds .ci/node/get-debian-builds "$CONTAINERD_BUILDS"
}

has_private_node() {
  if can_install; then need_packages iproute2; fi
  .ci/node/private-node true 2> /dev/null
}

need_private_node() {
  has_private_node || skip_the_rest "a private node needs root, and permission to make namespaces and mounts"
}

# run_tests PYTEST ARGUMENT...: on a private node where one can be made, so that no test meets this machine's
# own containerd. The temporary folder gets a short name, since a socket's path has at most 107 bytes.
run_tests() {
  local line=("$1" -q -p no:cacheprovider --basetemp "$(mktemp -d -p "$DOWNLOADS" XXXX)" "${@:2}")
  if can_install; then need_packages patch; fi # one test applies a migration's diff
  if has_private_node; then .ci/node/private-node "${line[@]}"; else "${line[@]}"; fi
}

has_conda() { command -v micromamba > /dev/null; }

# conda_create FOLDER PACKAGE...
conda_create() {
  flock "$DOWNLOADS/conda.lock" micromamba create -qy -p "$1" --override-channels -c conda-forge "${@:2}"
}

# need_python MINOR: set `python` to that Python, from pyenv, the PATH or conda-forge.
need_python() {
  for python in "$(pyenv root 2> /dev/null)/versions/$1".*/bin/python "python$1"; do
    if "$python" -c 'import ensurepip' 2> /dev/null; then return; fi
  done
  has_conda || skip_the_rest "this machine has no Python $1, and no micromamba to fetch it"
  once "python-$1" conda_create "$DOWNLOADS/python-$1" "python=$1"
  python=$DOWNLOADS/python-$1/bin/python
}

# make_venv PYTHON FOLDER REQUIREMENT...: .venv's pip fills it, which saves installing pip each time.
make_venv() {
  need_venv
  "$1" -m venv --without-pip "$2"
  .venv/bin/pip --python "$2/bin/python" install -q --no-compile "${@:3}"
}
