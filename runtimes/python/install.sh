# shellcheck shell=bash
# Sourced by runtimes/install.

# shellcheck source=runtimes/python/install_functions.sh
source "${BASH_SOURCE%/*}/install_functions.sh"

install_runtime() {
  install_python_runtime "$1" python/requirements.txt
  install_app_packages "$1" python/requirements-asgi.txt python/requirements-flask-request.txt
}

# shellcheck source=runtimes/python/install_builder.sh
source "${BASH_SOURCE%/*}/install_builder.sh"
