from ..case import Case, at

CASES = [
    Case("swappiness-range", "EINVAL", "sh -c 'echo 300 >/proc/sys/vm/swappiness'",
         at("kernel/sysctl.c", "do_proc_dointvec_minmax_conv", "if ((param->min ... *param->max < tmp))"),
         at("kernel/sysctl.c", "proc_int_conv", "if ((tbl->extra1 ... tbl->extra2 < tmp_k))")),
    Case("map-read-only-file", "EACCES", "fails map-read-only-file",
         at("mm/mmap.c", "do_mmap", "if (!(file->f_mode & FMODE_WRITE))", then="return -EACCES")),
]
