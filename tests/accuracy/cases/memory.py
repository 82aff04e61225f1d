from ..case import Case, at

CASES = [
    Case("swappiness-range", "EINVAL", "sh -c 'echo 300 >/proc/sys/vm/swappiness'",
         at("kernel/sysctl.c", "do_proc_dointvec_minmax_conv", "if ((param->min ... *param->max < tmp))"),
         at("kernel/sysctl.c", "proc_int_conv", "if ((tbl->extra1 ... tbl->extra2 < tmp_k))")),
    Case("map-read-only-file", "EACCES", "fails map-read-only-file",
         at("mm/mmap.c", "do_mmap", "if (!(file->f_mode & FMODE_WRITE))", then="return -EACCES")),
    Case("lock-limit", "ENOMEM", "prlimit --memlock=4096 setpriv --bounding-set -ipc_lock fails lock-limit",
         at("mm/mlock.c", "do_mlock", "(locked <= lock_limit) || capable(CAP_IPC_LOCK)")),
    Case("address-space-limit", "ENOMEM", "prlimit --as=100000000 dd if=/dev/zero of=/dev/null bs=1G count=1",
         at("mm/mmap.c", "may_expand_vm", "rlimit(RLIMIT_AS)"),
         at("mm/mmap.c", "__mmap_region", "if (!may_expand_vm("),
         at("mm/vma.c", "__mmap_setup", "if (!may_expand_vm(")),
    Case("sealed-size", "EPERM", "fails sealed-size",
         at("mm/shmem.c", "shmem_setattr", "if ((newsize < oldsize ... F_SEAL_GROW)))")),
    Case("tmpfs-too-small", "ENOSPC", "fallocate --length 2M m/f",
         at("mm/shmem.c", "shmem_fallocate", "end - start > sbinfo->max_blocks"),
         setup="tmpfs m size=1M; : >m/f"),
]
