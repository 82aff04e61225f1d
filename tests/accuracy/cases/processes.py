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
]
