from ..case import Case, at

CASES = [
    Case("descriptor-limit", "EMFILE", "prlimit --nofile=32 paste f{1..40}",
         at("fs/file.c", "alloc_fd", "fd >= end"),
         setup="touch f{1..40}"),
    Case("file-size-limit", "EFBIG",
         "prlimit --fsize=1048576 env --ignore-signal=XFSZ dd if=/dev/zero of=f bs=1M count=2 status=none",
         at("fs/read_write.c", "generic_write_check_limits", "if (pos >= limit)")),
    # Even root may not open another user's file in a folder like /tmp with O_CREAT.
    Case("protected-regular", "EACCES", "bash -c 'echo hi >d/f'",
         at("fs/namei.c", "may_create_in_sticky", "dir_mode & 0002"),
         setup="set_sysctl fs/protected_regular 2; mkdir -m 1777 d; : >d/f; chown 65534 d/f"),
    Case("out-of-inodes", "ENOSPC", "mkdir m/d",
         at("mm/shmem.c", "shmem_reserve_inode", "sbinfo->free_ispace < BOGO_INODE_SIZE"),
         setup="tmpfs m nr_inodes=4; touch m/{a,b,c}"),
]
