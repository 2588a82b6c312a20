# shellcheck shell=bash disable=SC2154 # `python` is set by runtimes/install.
# Sourced by the install.sh of the Python runtime and of its variants.

# Usage: install_python_runtime FOLDER REQUIREMENTS
install_python_runtime() {
  # -sP is -I without -E, so that a function's PYTHON* variables take effect.
  install_python_server "$1" -sP common/requirements.txt "$2"
  install_interpreter "$1"
  install_module "$1/lib/for-functions"
}

# Usage: install_module FOLDER
# Installs the `troupe` module that functions import. Users can give FOLDER to pip.
install_module() {
  mkdir "$1"
  cp -R python/troupe python/pyproject.toml "$1"
  find "$1" -name __pycache__ -prune -exec rm -r {} +
  precompile "$1"
}

# Usage: install_app_packages FOLDER REQUIREMENTS...
# These have a folder of their own, which functions in Fission's form do not see.
install_app_packages() {
  local folder=$1/site-packages/for-apps
  shift
  update "$folder" "$(fingerprint "$@")" install_python_packages "$folder" "$@"
}

# Makes the folder a virtual environment, so that bin/python does not see the machine's packages.
# Its one .pth file adds the function's.
install_interpreter() {
  local site
  site=$1/lib/$("$python" -I -c 'import sys; print("python%d.%d" % sys.version_info[:2])')/site-packages
  mkdir -p "$1/bin" "$site"
  ln -sfT "$python" "$1/bin/python"
  ln -sfT "$python" "$1/bin/python3"
  printf 'home = %s\ninclude-system-site-packages = false\n' "${python%/*}" >"$1/pyvenv.cfg"
  printf '../..\nimport troupe_python.child; troupe_python.child.prepare_child()\n' >"$site/troupe.pth"
}

# The runtime's servers get private names, since a function may bring other versions of them.
adapt_python_packages() {
  if [[ -d $1/websockets ]]; then
    mv "$1/websockets" "$1/troupe_websockets"
    mv "$1"/websockets-*.dist-info "$1/troupe_websockets"
  fi
  # The original stays for apps that import it only to run themselves as a script.
  if [[ -d $1/uvicorn ]]; then
    cp -R "$1/uvicorn" "$1/troupe_uvicorn"
    # The package would otherwise import its command line, and with it click and multiprocessing.
    echo 'from uvicorn.config import Config' >"$1/troupe_uvicorn/__init__.py"
    find "$1/troupe_uvicorn" -name '*.py' -exec sed -i -E \
      's/(from |")uvicorn\b/\1troupe_uvicorn/g; s/^from websockets\b/from troupe_websockets/' {} +
  fi
}
