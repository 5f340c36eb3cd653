# shellcheck shell=bash
# What the scripts of tools/ and .ci/run share. They all work from the top of the checkout.
set -euo pipefail
SCRIPT=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD=${GANNET_BUILD_DIR:-$PWD/build}
JOBS=${GANNET_JOBS:-$(getconf _NPROCESSORS_ONLN)}

# Prints the comment at the top of the running script, and fails.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$SCRIPT" >&2
  exit 2
}

# The outermost script owns the tally, and those that it calls add to it.
start_tally() {
  [[ -z ${GANNET_TALLY:-} ]] || return 0
  GANNET_TALLY=$(mktemp)
  export GANNET_TALLY
  trap finish_tally EXIT
}

# tally PASSED FAILED SKIPPED
tally() {
  echo "$*" >> "$GANNET_TALLY"
}

failures() {
  awk '{ failed += $2 } END { print failed + 0 }' "$GANNET_TALLY"
}

finish_tally() {
  local status=$?
  # A build that broke ran no test, and must still show as a failure.
  ((status == 0 || $(failures) > 0)) || tally 0 1 0
  (($(failures) == 0)) || status=1
  awk '{ passed += $1; failed += $2; skipped += $3 } END {
    printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : ""
  }' "$GANNET_TALLY"
  rm -f "$GANNET_TALLY"
  exit "$status"
}

# Runs a command or function, and goes on if it fails. It counts as one test, unless it tallies its own.
check() {
  local lines_before failures_before status started=$SECONDS
  lines_before=$(wc -l < "$GANNET_TALLY")
  failures_before=$(failures)
  echo "== $*"
  # Inside an `if` or `||`, bash would ignore failures in the middle of a function.
  set +e
  (set -e && "$@")
  status=$?
  set -e
  if ((status != 0 && $(failures) == failures_before)); then
    tally 0 1 0
  elif (($(wc -l < "$GANNET_TALLY") == lines_before)); then
    tally 1 0 0
  fi
  if (($(failures) == failures_before)); then status=ok; else status=FAILED; fi
  echo "== $*: $status after $((SECONDS - started)) s"
}

# The compiler's options for GANNET_SANITIZE, which is address (with undefined behaviour) or thread.
sanitizer_flags() {
  case ${GANNET_SANITIZE:-} in
    # The checks left out keep every SIMD pack in memory, and make a kernel take minutes to compile.
    address)
      echo "-O1 -g1 -fPIC -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined" \
        "-fno-sanitize-recover=all -fno-sanitize-address-use-after-scope" \
        "-fno-sanitize=null,alignment,object-size,pointer-overflow,vptr"
      ;;
    thread) echo "-O1 -g1 -fsanitize=thread" ;;
    *) echo "GANNET_SANITIZE must be address or thread." >&2 && return 1 ;;
  esac
}

# configure_core FOLDER [CMAKE_OPTION...]: strict, and with the bounds checks of assert().
configure_core() {
  cmake -G Ninja -S src -B "$1" --log-level=WARNING -DGANNET_STRICT=ON \
    -DCMAKE_CXX_FLAGS_RELEASE=-O2 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${@:2}"
}

# run_ctest FOLDER [CTEST_OPTION...]: builds the core and its tests, runs them, and tallies them.
run_ctest() {
  local status=0
  cmake --build "$1" --parallel "$JOBS"
  rm -f "$1/results.xml"
  ctest --test-dir "$@" --no-tests=error --output-on-failure --output-junit results.xml |
    sed '/^ *Start /d; /  Passed  /d' || status=$?
  awk '/<testcase .*status="run"/ { ++passed } /<testcase .*status="fail"/ { ++failed }
    /<skipped/ { ++skipped } END { print passed + 0, failed + 0, skipped + 0 }' \
    "$1/results.xml" >> "$GANNET_TALLY"
  return "$status"
}

# from_conda_forge NAME PACKAGE...: prints the folder that holds them. The first call installs them.
from_conda_forge() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/gannet/$1
  if [[ ! -d $folder/bin ]]; then
    if ! command -v micromamba > /dev/null; then
      echo "Install micromamba, which is needed to get ${*:2}." >&2
      return 1
    fi
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
      "${@:2}" >&2 || { rm -rf "$folder" && return 1; }
  fi
  echo "$folder"
}

# Makes R compile through ccache, so that the builds for each GANNET_CUDA share their objects.
use_developer_flags() {
  export R_MAKEVARS_USER=$PWD/tools/developer.mk MAKEFLAGS="-j$JOBS -s"
}

# pack FOLDER [R_CMD_BUILD_OPTION...]: leaves the package's tarball, alone, in a fresh folder.
pack() {
  local top=$PWD
  rm -rf "$1"
  mkdir -p "$1"
  (cd "$1" && R CMD build "${@:2}" "$top" > build.log 2>&1) || { cat "$1/build.log" && false; }
}

# Installs the tarball in a library of its own, which the calling shell's R then searches first.
install_for_tests() {
  local folder=$BUILD/r-${GANNET_CUDA:-auto}
  use_developer_flags
  pack "$folder" --no-build-vignettes
  mkdir "$folder/library"
  R CMD INSTALL --library="$folder/library" "$folder"/gannet_*.tar.gz
  export R_LIBS=$folder/library${R_LIBS:+:$R_LIBS}
}

# check_as_cran FOLDER [R_CMD_CHECK_OPTION...]: checks the tarball there, and fails on a warning too.
# It needs only a mirror of CRAN's packages, so the checks that ask web pages are left out.
check_as_cran() (
  cran=$(Rscript -e 'cat(sub("@CRAN@", "https://cloud.r-project.org", getOption("repos")[1]))')
  cd "$1"
  echo $'menu_name\tURL\tdefault\tsource\twin.binary\tmac.binary' > repositories
  for name in CRAN BioCsoft BioCann BioCexp; do
    printf '%s\t' "$name" "$name" "$cran" TRUE TRUE TRUE && echo TRUE
  done >> repositories
  # R 4.2 has no switch for its search for orphaned packages, and stops if it finds no table.
  mkdir -p web/packages
  Rscript -e 'saveRDS(data.frame(Package = "", Maintainer = "")[0, ], "web/packages/packages.rds")'
  # In a background job, the tests of interrupts would be skipped.
  R_REPOSITORIES=$PWD/repositories R_CRAN_WEB=file://$PWD _R_CHECK_CRAN_INCOMING_REMOTE_=false \
    _R_CHECK_SYSTEM_CLOCK_=false _R_CHECK_FORCE_SUGGESTS_=false R_RD4PDF=times,hyper \
    env --default-signal=INT R CMD check --as-cran "${@:2}" gannet_*.tar.gz
  [[ $(grep '^Status:' gannet.Rcheck/00check.log) != *WARNING* ]]
)
