# shellcheck shell=bash
# Sourced by runtimes/install.

install_runtime() {
  # -I ignores PYTHON* variables, which are meant for the function's program.
  install_python_server "$1" -I common/requirements.txt
}
