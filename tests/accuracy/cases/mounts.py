from ..case import Case, at

NAMESPACE = "fs/namespace.c"


def pivot_root(text):
    return [at(NAMESPACE, function, text) for function in ("sys_pivot_root", "path_pivot_root")]


CASES = [
    Case("bad-option", "EINVAL", "mount -t ext4 -o commit=abc $disk m",
         at("fs/fs_parser.c", "fs_param_is_u32", "if (kstrtouint("),
         setup="ext4_disk; mkdir m"),
    Case("workdir-elsewhere", "EINVAL", "mount -t overlay o -o lowerdir=lower,upperdir=upper,workdir=other/work m",
         at("fs/overlayfs/super.c", "ovl_get_workdir", "upperpath->mnt != workpath->mnt"),
         setup="tmpfs other; mkdir lower upper m other/work", symbols=["ovl_get_workdir", "ovl_fill_super"]),
    Case("masked-proc", "EPERM", "fails masked-proc",
         at(NAMESPACE, "mnt_already_visible", "if (!is_empty_dir_inode(inode))")),
    Case("pivot-shared", "EINVAL", "fails pivot-shared",
         *pivot_root("if (IS_MNT_SHARED(old_mnt) ... IS_MNT_SHARED(root_parent))")),
    Case("pivot-to-folder", "EINVAL", "fails pivot-to-folder", *pivot_root("if (!path_mounted(...new))")),
    Case("pivot-in-chroot", "EINVAL", "fails pivot-in-chroot", *pivot_root("if (!path_mounted(&root))")),
    Case("in-use", "EBUSY", "umount m",
         at(NAMESPACE, "do_umount", "if (!propagate_mount_busy(mnt, 2))"),
         at("fs/pnode.c", "propagate_mount_busy", "|| do_refcount_check(mnt, refcnt)"),
         setup="tmpfs m; exec 7>m/f"),
    # mount uses fsopen() from Debian 13 on.
    Case("unknown-type", "ENODEV", "mount -t absentfs none m",
         at(NAMESPACE, "do_new_mount", "if (!type)"),
         at("fs/fsopen.c", "sys_fsopen", "if (!fs_type)"),
         setup="mkdir m"),
    Case("not-formatted", "EINVAL", "mount -t ext4 $disk m",
         at("fs/ext4/super.c", "ext4_load_super", "sb->s_magic != EXT4_SUPER_MAGIC"),
         setup="modprobe ext4; loop_disk; mkdir m",
         symbols=["ext4_load_super", "__ext4_fill_super", "ext4_fill_super"]),
]
