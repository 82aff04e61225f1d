from ..case import Case, at

CASES = [
    # Without --fork, the first child is the namespace's init.
    Case("init-has-exited", "ENOMEM", "unshare --pid sh -c '/bin/true; /bin/true; exit'",
         at("kernel/pid.c", "alloc_pid", "ns->pid_allocated & PIDNS_ADDING")),
    Case("unmapped-owner", "EINVAL", "unshare --map-root-user chown 1000 f",
         at("fs/open.c", "setattr_vfsuid", "if (!uid_valid(kuid))"),
         at("fs/open.c", "chown_common", "!setattr_vfsuid(&newattrs, uid)"),
         setup=": >f"),
    Case("user-namespace-in-chroot", "EPERM",
         "unshare --mount sh -c 'mount --rbind / root && exec chroot root unshare --user true'",
         at("kernel/user_namespace.c", "create_user_ns", "if (current_chrooted())"),
         at("fs/namespace.c", "current_chrooted", "chrooted = !path_equal(&fs_root, &ns_root)"),
         at("fs/namespace.c", "current_chrooted", "return fs_root.mnt != &root->mnt"),
         setup="mkdir root"),
]
