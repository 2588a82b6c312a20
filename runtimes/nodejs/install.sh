# shellcheck shell=bash
# Sourced by runtimes/install.

# Version managers put shims on PATH, so the interpreter is asked where it really is.
node=$("${NODE:-node}" -p process.execPath)
npm=$(prefix_of "$node")/lib/node_modules/npm/bin/npm-cli.js
[[ -f $npm ]] || npm=$(command -v npm) || fail "npm is not installed"
npm=$(realpath "$npm")
# The builder takes its TypeScript compiler and the `troupe` module from the runtime, and must follow
# changes to them.
shared=$(cat "$(dirname "${BASH_SOURCE[0]}")"/{typescript.js,syntax.js,package-lock.json,module/{,*/}*.*} | sha256sum)
# shellcheck disable=SC2034 # runtimes/install reads it.
toolchain="$node $("$node" --version) $npm $shared"

install_runtime() {
  local folder=$1
  "$node" -e 'process.exit(require("module").register ? 0 : 1)' ||
    fail "$node is too old: Node.js 18.19, 20.6 or newer is needed"
  mkdir -p "$folder"
  find "$folder" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -r {} +
  cp -R nodejs/{*.js,*.mjs,package*.json,.npmrc,apps,samples} \
    common/troupe_runtime/file_formats.json "$folder"
  mkdir "$folder/bin"
  ln -s "$node" "$folder/bin/node"
  update "$folder/node_modules" "$(fingerprint nodejs/package-lock.json)" \
    npm ci --prefix "$folder" --loglevel error --ignore-scripts --no-audit --no-fund
  rm -rf "$folder/node_modules/troupe"
  cp -R nodejs/module "$folder/node_modules/troupe"
  # The runtime imports the module's inner files by the path that they have in the sources.
  ln -s node_modules/troupe "$folder/module"
  write_manifest "$folder" "$node" server.js
}

install_builder() {
  install_build_commands "$1" "$node" "$(prefix_of "$node")"/{lib,include} "$(prefix_of "$npm")"
  ln -s "$node" "$1/bin/node"
  ln -s "$npm" "$1/bin/npm"
  ln -s "$(dirname "$npm")/npx-cli.js" "$1/bin/npx"
  local runtime=${1%-builder}
  mkdir "$1/node_modules"
  cp -R "$runtime"/node_modules/{esbuild,@esbuild,troupe} "$1/node_modules"
  cp "$runtime"/{typescript.js,syntax.js} "$1"
}
