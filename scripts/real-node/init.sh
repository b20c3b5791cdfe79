#!/bin/bash
# Process 1 of the node: init.sh ADDRESS/PREFIX SERVICE_RANGE
# It makes the working folder the root of a small machine, and then starts each command that comes on standard input.
# It exits when that input ends, whereupon the kernel kills everything else in the node.
set -euo pipefail
address=$1 services=$2

# The folder's real path may lead through folders that the node's user cannot enter.
mount --no-canonicalize --bind . /mnt
cd /mnt
mkdir -p dev proc run sys usr var/lib host
mkdir -p -m 1777 tmp
ln -s /run var/run

# The machine's programs and libraries, read-only.
for folder in usr bin sbin lib lib64 etc/alternatives; do
  if [[ -L /$folder ]]; then
    cp --no-dereference "/$folder" "$folder"
  elif [[ -d /$folder ]]; then
    mkdir -p "$folder"
    mount --rbind -o ro "/$folder" "$folder"
  fi
done
for file in ld.so.cache os-release protocols; do
  if [[ -e /etc/$file ]]; then cp "/etc/$file" etc/; fi
done

mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
for folder in dev run sys/fs/cgroup; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done

# A user namespace may not make device files, so it borrows the harmless ones.
for device in dev/{full,null,random,tty,urandom,zero}; do
  : >"$device"
  mount --bind "/$device" "$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o ptmxmode=0666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev/

# In the cgroup namespace, each hierarchy shows only the part that was delegated to the node.
for controllers in $(cut -d: -f2 /proc/self/cgroup); do
  folder=sys/fs/cgroup/${controllers#name=}
  mkdir "$folder"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$folder"
done
if grep -q '^0::' /proc/self/cgroup; then
  mkdir sys/fs/cgroup/unified
  mount -t cgroup2 cgroup2 sys/fs/cgroup/unified
fi

pivot_root . host
cd /
umount --lazy /host
# The kubelet's mounts have to reach the containers.
mount --make-rshared /

# There is no default route and no link to the machine's network, so no packet can leave.
hostname node
ip link set lo up
# A bridge with no address of its own changes it as pods come and go, which leaves stale ARP entries in the others.
ip link add pods address 02:73:77:65:6c:6c type bridge
ip address add "$address" dev pods
ip link set pods up
ip route add "$services" dev pods

# The kubelet sets kernel parameters. Only those of the network are the node's own.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys

echo ready
# Each line is a program and its arguments, separated by tabs.
while IFS=$'\t' read -r -a command; do
  log=/var/log/${command[0]}
  { "${command[@]}" </dev/null &>>"$log.log" || echo $? >"$log.failed"; } &
done
