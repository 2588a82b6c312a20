# shellcheck shell=bash
# Sourced by the install.sh of each runtime whose builder is Python's.

install_builder() {
  # shellcheck disable=SC2034 # install_build_commands reads it.
  local folder=$1 name=python
  install_build_commands "$folder"
  # shellcheck disable=SC2154 # runtimes/install sets `python`.
  "$python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
    --no-deps --only-binary :all: --no-compile --target "$folder/fetched" \
    --requirement python/build_python/requirements.txt
  mkdir "$folder/libexec"
  mv "$folder/fetched/bin/uv" "$folder/libexec"
  # The .dist-info folders hold the licences.
  mv "$folder"/fetched/{packaging,*.dist-info} "$folder/lib"
  rm -r "$folder/fetched"
  precompile "$folder/lib/packaging"
  # What uv installs for any other interpreter would not load in the runtime.
  # shellcheck disable=SC2016 # The command finds its own folder when it runs.
  write_command "$folder/bin/uv" \
    'env UV_PYTHON_DOWNLOADS=never "$(dirname "$(readlink -f "$0")")/../libexec/uv"'
}
