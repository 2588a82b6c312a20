# shellcheck shell=bash
# Sourced by every script in this folder.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
# shellcheck disable=SC2034 # Used by the scripts that source this file.
tools=$root/build/tools
# scripts/setup puts conda-forge's programs for the lab here, and unpacks Debian's in debian/.
# shellcheck disable=SC2034
lab_tools=${KUBE_LAB_TOOLS:-/var/tmp/kube-lab-tools}

announce() {
  printf '==> %s\n' "$*" >&2
}

fail() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

# A script's help is the comment at its top.
show_help() {
  sed -n '2,/^$/s/^# \?//p' "$0"
  exit 0
}

refuse_argument() {
  fail "unknown argument '$1'; see --help"
}

# For a folder whose content root runs: under /var/tmp, any user could have made it first.
refuse_foreign_folder() {
  local foreign
  [[ -e $1 || -L $1 ]] || return 0
  # Both a link and the folder that it names.
  foreign=$(find "$(realpath -s "$1")" "$1/" -maxdepth 0 \
    \( ! -uid 0 ! -uid "$EUID" ! -uid "${SUDO_UID:-0}" -o -type d -perm -o=w \) -print)
  [[ -z $foreign ]] || fail "$1 belongs to another user, or anyone may write to it. Remove it"
}
