from ..case import NOBODY, Case, at

CASES = [
    Case("no-reflinks", "EOPNOTSUPP", "cp --reflink=always f g",
         at("fs/remap_range.c", "vfs_clone_file_range", "if (!file_in->f_op->remap_file_range)"),
         setup="echo hi >f"),
    Case("loop-without-partscan", "EINVAL", "blockdev --rereadpt $disk",
         at("block/genhd.c", "disk_scan_partitions", "if (!disk_has_partscan(disk))"),
         at("include/linux/blkdev.h", "disk_has_partscan", "return ... GD_SUPPRESS_PART_SCAN"),
         setup="loop_disk"),
    Case("owner-sets-immutable", "EPERM", f"{NOBODY} chattr +i f",
         *(at(file, "fileattr_set_prepare", "if ((fa->flags ^ old_ma->flags) ... !capable(CAP_LINUX_IMMUTABLE))")
           for file in ("fs/ioctl.c", "fs/file_attr.c")),
         setup=": >f; chown 65534 f"),
]
