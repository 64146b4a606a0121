#!/bin/bash
# One node of the namespace cluster, started in its network namespace. Killing this process ends them all.
# Environment: NODE, NODE_IP, FOLDER (its files), LOGS, KUBECONFIG (the kubelet's), CGROUPS (its own).
set -euo pipefail

if [[ $$ != 1 ]]; then
  for group in $CGROUPS; do echo $$ >"$group/cgroup.procs"; done
  exec unshare --cgroup --ipc --mount --pid --uts --fork --kill-child --mount-proc bash "$0"
fi

mount_own_cgroups() {
  local v1_mounts
  v1_mounts=$(awk '$3 == "cgroup" && $2 ~ "^/sys/fs/cgroup/" {print $2, $4}' /proc/mounts)
  umount --recursive /sys
  mount -t sysfs sysfs /sys
  if [[ -z $v1_mounts ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    # Under v2, a group that hands controllers down may hold no process itself.
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    for controller in $(</sys/fs/cgroup/cgroup.controllers); do
      echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
    done
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r folder options; do
    mkdir "$folder"
    # The host's release agent cannot be named from inside a cgroup namespace.
    mount -t cgroup -o "$(sed 's/,release_agent=[^,]*//' <<<"$options")" cgroup "$folder"
  done <<<"$v1_mounts"
}

# The kubelet writes these for the whole machine unless it finds the values that it wants.
shield_sysctls() {
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1; do
    local copy
    copy=$(mktemp /run/sysctl.XXXX)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
}

# Does what systemd would: a restart is a kill of the process in /run/NAME.pid.
keep_running() {
  while true; do
    "$@" >>"$LOGS/$NODE-$1.log" 2>&1 &
    echo $! >"/run/$1.pid"
    wait $! || sleep 0.5
  done
}

hostname "$NODE"
mount_own_cgroups
mount -t tmpfs tmpfs /run
for folder in lib log; do
  mkdir "$FOLDER/$folder"
  mount --bind "$FOLDER/$folder" "/var/$folder"
done
shield_sysctls
mount --make-rshared /

keep_running containerd --config "$FOLDER/containerd.toml" &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.1; done
keep_running kubelet --config "$FOLDER/kubelet.json" --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP" --v 2 &
keep_running kube-proxy --config "$FOLDER/proxy.json" &
wait
