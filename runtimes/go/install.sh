# shellcheck shell=bash
# Sourced by runtimes/install. Go is optional: the builder looks for it anew in each build.

# Version managers put shims on PATH, so Go is asked where it really is.
goroot=$(cd / && GOTOOLCHAIN=local "${GO:-go}" env GOROOT 2>/dev/null) || goroot=
# shellcheck disable=SC2034 # runtimes/install reads it.
toolchain=$goroot

install_runtime() {
  # -I ignores PYTHON* variables, which are meant for the function's program.
  install_python_server "$1" -I common/requirements.txt
}

install_builder() {
  install_build_commands "$1" ${goroot:+"$goroot"}
  install -m 755 go/build_go/go "$1/bin/go"
  { [[ -z $goroot ]] || echo "$goroot"; } | cat - go/build_go/goroots >"$1/goroots"
  mkdir -p "$1/config/go/telemetry"
  echo off >"$1/config/go/telemetry/mode"
}
