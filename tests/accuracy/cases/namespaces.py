from ..case import Case, at

CASES = [
    Case("too-many", "ENOSPC", "unshare --net true",
         at("kernel/ucount.c", "inc_ucount", "if (!atomic_long_inc_below("),
         setup="set_sysctl user/max_net_namespaces 0"),
    Case("enter-with-threads", "EINVAL", "fails enter-with-threads",
         at("fs/namespace.c", "mntns_install", "fs->users != 1")),
]
