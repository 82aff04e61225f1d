from ..case import NOBODY, Case, at

CASES = [
    Case("noexec", "EACCES", "env m/true",
         at("fs/namei.c", "may_open", "(acc_mode & MAY_EXEC) && path_noexec(path)"),
         at("fs/exec.c", "path_noexec", "mnt_flags & MNT_NOEXEC"),
         setup="tmpfs m noexec; cp /bin/true m"),
    Case("raise-hard-limit", "EPERM", f"prlimit --core=0:0 {NOBODY} prlimit --core=1:1 true",
         at("kernel/sys.c", "do_prlimit", "if (new_rlim->rlim_max > rlim->rlim_max && !capable(CAP_SYS_RESOURCE))")),
    Case("sample-rate", "EINVAL", "fails sample-rate",
         at("kernel/events/core.c", "sys_perf_event_open", "attr.sample_freq > sysctl_perf_event_sample_rate")),
    Case("signal-another-user", "EPERM", f'{NOBODY} sh -c "kill $sleeper"',
         at("kernel/signal.c", "check_kill_permission", "if (!same_thread_group(current, t) && !kill_ok_by_cred(t))"),
         at("kernel/signal.c", "kill_ok_by_cred", "return uid_eq( ... CAP_KILL)"),
         setup="sleeper"),
    Case("real-time", "EPERM", f"prlimit --rtprio=0 {NOBODY} chrt --fifo 10 true",
         at("kernel/sched/syscalls.c", "user_check_sched_setscheduler", "if (!capable(CAP_SYS_NICE))"),
         at("kernel/sched/syscalls.c", "user_check_sched_setscheduler", "policy != p->policy && !rlim_rtprio")),
    Case("yama", "EPERM", "fails yama",
         at("security/yama/yama_lsm.c", "yama_ptrace_access_check", "if (!rc && !task_is_descendant(...PTRACE))"),
         setup="set_sysctl kernel/yama/ptrace_scope 1"),
]
