from ..case import NOBODY, Case, at

CASES = [
    Case("too-many", "ENOSPC", "unshare --net true",
         at("kernel/ucount.c", "inc_ucount", "if (!atomic_long_inc_below("),
         setup="set_sysctl user/max_net_namespaces 0"),
    Case("enter-with-threads", "EINVAL", "fails enter-with-threads",
         at("fs/namespace.c", "mntns_install", "fs->users != 1")),
    Case("unprivileged", "EPERM", f"{NOBODY} unshare --mount true",
         at("kernel/nsproxy.c", "unshare_nsproxy_namespaces", "if (!ns_capable(user_ns, CAP_SYS_ADMIN))")),
    Case("setgroups-denied", "EPERM", "unshare --map-root-user setpriv --clear-groups true",
         at("kernel/groups.c", "sys_setgroups", "if (!may_setgroups())"),
         at("kernel/groups.c", "may_setgroups", "userns_may_setgroups(user_ns)"),
         at("kernel/user_namespace.c", "userns_may_setgroups", "USERNS_SETGROUPS_ALLOWED")),
    Case("long-hostname", "EINVAL", f"unshare --uts hostname {'a' * 40}.{'b' * 40}",
         at("kernel/sys.c", "sys_sethostname", "len > __NEW_UTS_LEN")),
]
