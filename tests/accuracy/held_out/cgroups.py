from ..case import Case, at

CGROUP = "kernel/cgroup/cgroup.c"

CASES = [
    Case("process-in-inner-node", "EBUSY", 'bash -c "echo 0 >$cgroup/cgroup.procs"',
         at(CGROUP, "cgroup_migrate_vet_dst", "if (dst_cgrp->subtree_control)"),
         setup="cgroup memory; mkdir $cgroup/c; echo +memory >$cgroup/cgroup.subtree_control"),
    Case("nested-too-deep", "EAGAIN", "mkdir $cgroup/c/d",
         at(CGROUP, "cgroup_check_hierarchy_limits", "if (level >= cgroup->max_depth)"),
         at(CGROUP, "cgroup_mkdir", "if (!cgroup_check_hierarchy_limits(parent))"),
         setup="cgroup; echo 1 >$cgroup/cgroup.max.depth; mkdir $cgroup/c"),
    Case("cpuset-beyond-last-cpu", "ERANGE", 'bash -c "echo 0-63 >$cgroup/cpuset.cpus"',
         at("lib/bitmap-str.c", "bitmap_check_region", "if (r->end >= r->nbits)"),
         setup="cgroup cpuset"),
]
