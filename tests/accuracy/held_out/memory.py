from ..case import Case, at

CASES = [
    Case("more-than-ram-and-swap", "ENOMEM", "dd if=/dev/zero of=/dev/null bs=1T count=1",
         at("mm/util.c", "__vm_enough_memory", "pages > totalram_pages() + total_swap_pages"),
         setup="set_sysctl vm/overcommit_memory 0"),
    Case("too-many-mappings", "ENOMEM", "fails too-many-mappings",
         at("mm/mmap.c", "do_mmap", "if (mm->map_count > ...sysctl_max_map_count"),
         setup="set_sysctl vm/max_map_count 2000"),
    Case("lower-oom-score", "EACCES", "setpriv --bounding-set -sys_resource choom --adjust -500 true",
         at("fs/proc/base.c", "__set_oom_adj", "task->signal->oom_score_adj_min && !capable(CAP_SYS_RESOURCE)")),
]
