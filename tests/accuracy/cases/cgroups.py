from ..case import Case, at

CGROUP = "kernel/cgroup/cgroup.c"

CASES = [
    Case("quota-too-small", "EINVAL", 'sh -c "echo 500 100000 >$cgroup/cpu.max"',
         at("kernel/sched/core.c", "tg_set_cfs_bandwidth", "quota < min_cfs_quota_period"),
         at("kernel/sched/core.c", "tg_set_bandwidth", "if (quota_us < ... period_us < min_bw_quota_period_us)"),
         setup="cgroup cpu"),
    Case("below-thread-root", "EOPNOTSUPP", 'sh -c "echo 0 >$cgroup/c/cgroup.procs"',
         at(CGROUP, "cgroup_migrate_vet_dst", "if (!cgroup_is_valid_domain("),
         at(CGROUP, "cgroup_is_valid_domain", "cgroup_is_thread_root(cgrp)"),
         at(CGROUP, "cgroup_is_thread_root", "if (cgroup_has_tasks(cgrp) ... cgrp_dfl_threaded_ss_mask))"),
         setup="""cgroup pids; mkdir $cgroup/c; sleeper
                  echo $sleeper >$cgroup/cgroup.procs; echo +pids >$cgroup/cgroup.subtree_control"""),
    Case("task-limit", "EAGAIN", 'sh -c "echo 0 >$cgroup/cgroup.procs; /bin/true; exit"',
         at("kernel/cgroup/pids.c", "pids_try_charge", "if (new > limit)"),
         setup="cgroup pids; echo 1 >$cgroup/pids.max"),
    Case("has-children", "EBUSY", "rmdir $cgroup",
         at(CGROUP, "cgroup_destroy_locked", "if (css_has_online_children("),
         setup="cgroup; mkdir $cgroup/c"),
    Case("controller-not-delegated", "ENOENT", 'bash -c "echo +io >$cgroup/cgroup.subtree_control"',
         at(CGROUP, "cgroup_subtree_control_write", "if (!(cgroup_control(cgrp) & (1 << ssid)))"),
         setup="cgroup"),
]
