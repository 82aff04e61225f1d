from ..case import NOBODY, Case, at

NAMEI = "fs/namei.c"
MODE_OF_OTHERS = at(NAMEI, "acl_permission_check", "return (mask & ~mode) ? -EACCES : 0;", then="} /*")

CASES = [
    Case("closed-folder", "EACCES", f"{NOBODY} cat a/b/c/f", MODE_OF_OTHERS,
         setup="mkdir -p a/b/c; echo hi >a/b/c/f; chmod 750 a/b"),
    Case("file-as-folder", "ENOTDIR", "cat f/g",
         at(NAMEI, "link_path_walk", "!d_can_lookup(nd->path.dentry)"),
         setup=": >f"),
    Case("link-across-mounts", "EXDEV", "ln f other/f",
         at(NAMEI, "do_linkat|filename_linkat", "old_path.mnt != new_path.mnt"),
         setup=": >f; tmpfs other"),
    Case("unaligned-direct-read", "EINVAL", "dd if=$disk of=/dev/null iflag=direct,skip_bytes skip=100 status=none",
         at("block/fops.c", "blkdev_direct_IO", "if (blkdev_dio_invalid("),
         at("block/fops.c", "blkdev_dio_invalid", "return ... bdev_logical_block_size(bdev) - 1)"),
         setup="loop_disk"),
    Case("epoll-not-watched", "ENOENT", "fails epoll-not-watched",
         at("fs/eventpoll.c", "do_epoll_ctl", "if (epi) {", then="ep_remove"),
         at("fs/eventpoll.c", "do_epoll_ctl_file", "if (epi) {", then="ep_remove")),
]
