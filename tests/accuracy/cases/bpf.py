from ..case import Case, at

CASES = [
    Case("array-key-size", "EINVAL", "bpftool map create /sys/fs/bpf/m type array key 8 value 8 entries 1 name m",
         at("kernel/bpf/arraymap.c", "array_map_alloc_check", "if (attr->max_entries == 0 ... NUMA_NO_NODE))")),
]
