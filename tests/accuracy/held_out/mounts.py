from ..case import Case, at

NAMESPACE = "fs/namespace.c"

CASES = [
    Case("remount-with-writer", "EBUSY", "mount -o remount,ro m",
         at(NAMESPACE, "mnt_hold_writers", "if (mnt_get_writers(mnt) > 0)"),
         setup="tmpfs m; exec 7>m/f"),
    Case("not-mounted", "EINVAL", "umount m",
         at(NAMESPACE, "can_umount", "if (!path_mounted(path))"),
         setup="mkdir m"),
    Case("move-from-shared", "EINVAL", "mount --move shared/m m",
         at(NAMESPACE, "do_move_mount", "if (attached && IS_MNT_SHARED(parent))"),
         at(NAMESPACE, "do_move_mount", "if (IS_MNT_SHARED(old->mnt_parent))"),
         setup="tmpfs shared; mount --make-shared shared; tmpfs shared/m; mkdir m"),
    Case("locked-read-only", "EPERM", "unshare --map-root-user --mount mount -o remount,bind,rw m",
         at(NAMESPACE, "can_change_locked_flags", "if ((fl & MNT_LOCK_READONLY) && !(mnt_flags & MNT_READONLY))"),
         at(NAMESPACE, "do_reconfigure_mnt", "if (!can_change_locked_flags("),
         setup="tmpfs m; mount -o remount,bind,ro m"),
]
