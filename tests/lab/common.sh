# shellcheck shell=bash disable=SC2034 # The variables are used by the scripts that source this file.
# Where the lab lives, and how its daemons are started and stopped.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

lab=$(realpath -m "${KUBE_LAB_DIR:-/var/tmp/kube-lab}")
netns=${KUBE_LAB_NETNS:-kube-lab}
refuse_foreign_folder "$lab"
refuse_foreign_folder "$lab_tools"
lab_path=$lab_tools/bin:$lab_tools/debian/usr/bin:$lab_tools/debian/usr/sbin:$PATH:/usr/sbin

node_ip=10.87.0.1
pod_cidr=10.88.0.0/16
service_cidr=10.89.0.0/16
api_service_ip=10.89.0.1

require_lab() {
  [[ -e /run/netns/$netns && -d $lab/pid ]] || fail "the lab is not up"
}

# nsenter, not `ip netns exec`: that remounts /sys and hides the control groups from kubelet.
inside() {
  nsenter --net="/run/netns/$netns" "$@"
}

# A recorded id may have passed to another process, but not to one in the lab's network.
is_running() {
  [[ -f $lab/pid/$1 && /proc/$(<"$lab/pid/$1")/ns/net -ef /run/netns/$netns ]]
}

# Usage: start NAME COMMAND...
start() {
  local name=$1
  shift
  is_running "$name" && return
  # Fewer garbage collections trade memory, which is plentiful, for CPU.
  GOGC=400 NO_PROXY='*' setsid nsenter --net="/run/netns/$netns" "$@" \
    </dev/null >>"$lab/log/$name.log" 2>&1 &
  echo $! >"$lab/pid/$name"
}

stop() {
  is_running "$1" || return 0
  local pid
  pid=$(<"$lab/pid/$1")
  kill -KILL "$pid"
  # Its ports stay taken for a moment after it has left the network, until every thread has ended.
  while grep -qsE '^State:\s+[^ZX[:space:]]' "/proc/$pid"/task/*/status; do sleep 0.02; done
}

restart() {
  is_running "$1" || return 0
  local words
  mapfile -d '' words <"/proc/$(<"$lab/pid/$1")/cmdline"
  stop "$1"
  start "$1" "${words[@]}"
}

# Usage: await WHAT COMMAND...
await() {
  local what=$1 deadline=$((SECONDS + 120))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "waited in vain for $what: $(tail -n 3 "$lab"/log/*)"
    sleep 0.2
  done
}
