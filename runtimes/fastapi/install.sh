# shellcheck shell=bash
# Sourced by runtimes/install.

# shellcheck disable=SC2034 # runtimes/install reads it.
base=python

# shellcheck source=runtimes/python/install_functions.sh
source "${BASH_SOURCE%/*}/../python/install_functions.sh"

install_runtime() {
  install_python_runtime "$1" fastapi/requirements.txt
  install_app_packages "$1" python/requirements-asgi.txt
}
