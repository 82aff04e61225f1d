from ..case import Case, at

CASES = [
    Case("array-key-size", "EINVAL", "bpftool map create /sys/fs/bpf/m type array key 8 value 8 entries 1 name m",
         at("kernel/bpf/arraymap.c", "array_map_alloc_check", "if (attr->max_entries == 0 ... NUMA_NO_NODE))")),
    Case("result-not-set", "EACCES", "fails result-not-set",
         at("kernel/bpf/verifier.c", "__check_reg_arg", "if (reg->type == NOT_INIT)")),
    Case("hash-is-full", "E2BIG", "bpftool map update pinned $map key 2 value 2",
         at("kernel/bpf/hashtab.c", "alloc_htab_elem", "if (!l)"),
         setup="bpf_hash; bpftool map update pinned $map key 1 value 1"),
    Case("frozen-map", "EPERM", "bpftool map update pinned $map key 1 value 1",
         at("kernel/bpf/syscall.c", "map_update_elem", "map_get_sys_perms(map, f) & FMODE_CAN_WRITE"),
         at("kernel/bpf/syscall.c", "map_get_sys_perms", "if (READ_ONCE(map->frozen))"),
         setup="bpf_hash; bpftool map freeze pinned $map"),
]
