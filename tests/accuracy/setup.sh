# shellcheck shell=bash disable=SC2034 # the cases use the variables
# What the set-up of a case may call. Each function undoes its work when the case ends.

# in_scratch: go to an empty tmpfs. What a case makes or mounts in there needs no clean-up.
in_scratch() {
    mount --mkdir -t tmpfs -o mode=755 scratch /run/scratch
    defer "cd /; umount --lazy /run/scratch"
    cd /run/scratch || return
}

# tmpfs DIRECTORY [OPTIONS]
tmpfs() { mount --mkdir -t tmpfs -o "${2:-rw}" tmpfs "$1"; }

# loop_disk: $disk is an empty block device.
loop_disk() {
    modprobe loop
    truncate -s 16M image
    disk=$(losetup --find --show image)
    defer "losetup --detach $disk"
}

# ext4_disk: $disk holds a file system.
ext4_disk() {
    modprobe ext4
    loop_disk
    mkfs.ext4 -q "$disk"
}

# veth: v0, with 10.0.0.1/24, and its peer v1 are up.
veth() {
    ip link add v0 type veth peer name v1
    defer "ip link del v0"
    ip -batch - <<<$'address add 10.0.0.1/24 dev v0\nlink set v0 up\nlink set v1 up'
}

# nft_table [DEFINITION]: makes the table "ip t".
nft_table() {
    nft "table ip t { ${1:-} }"
    defer "nft delete table ip t"
}

# set_sysctl PATH VALUE: the path is below /proc/sys.
set_sysctl() {
    defer "echo '$(<"/proc/sys/$1")' >/proc/sys/$1"
    echo "$2" >"/proc/sys/$1"
}

# cgroup [CONTROLLER]: $cgroup is a new one, which has that controller.
cgroup() {
    local root=/sys/fs/cgroup
    if [ $# -gt 0 ]; then
        echo "+$1" >$root/cgroup.subtree_control
        defer "echo -$1 >$root/cgroup.subtree_control"
    fi
    cgroup=$root/case
    mkdir $cgroup
    defer "find $cgroup -depth -type d -delete"
}

# bpf_hash: $map is the pin of a hash with room for one entry, whose key and value are a byte each.
bpf_hash() {
    map=/sys/fs/bpf/case
    bpftool map create $map type hash key 1 value 1 entries 1 name case
    defer "rm $map"
}

# sleeper [PROGRAM]: $sleeper is the id of an idle process.
sleeper() {
    "${1:-sleep}" 1000 &
    sleeper=$!
    defer "kill $sleeper; wait $sleeper"
    until [[ $(<"/proc/$sleeper/stat") == *"(sleep) S"* ]]; do sleep 0.05; done
}
