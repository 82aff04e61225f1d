from ..case import Case, at

CASES = [
    Case("odd-sector-size", "EINVAL", "losetup --sector-size 1000 $disk",
         at("include/linux/blkdev.h", "blk_validate_block_size", "!is_power_of_2(bsize)"),
         at("block/blk-settings.c", "blk_validate_limits", "if (blk_validate_block_size("),
         setup="loop_disk"),
    Case("detach-unused-loop", "ENXIO", "losetup --detach $disk",
         at("drivers/block/loop.c", "loop_clr_fd", "lo->lo_state != Lo_bound"),
         setup="modprobe loop; disk=$(losetup --find)"),
    Case("freeze-tmpfs", "EOPNOTSUPP", "fsfreeze --freeze .",
         at("fs/ioctl.c", "ioctl_fsfreeze", "sb->s_op->freeze_fs == NULL")),
    Case("not-a-terminal", "ENOTTY", "stty --file /dev/null",
         at("fs/ioctl.c", "vfs_ioctl", "if (!filp->f_op->unlocked_ioctl)")),
]
