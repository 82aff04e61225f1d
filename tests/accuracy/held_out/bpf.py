from ..case import Case, at

CASES = [
    Case("dot-in-pin", "EPERM", "bpftool map pin pinned $map /sys/fs/bpf/case.map",
         at("kernel/bpf/inode.c", "bpf_lookup", "if ((dir->i_mode & S_IALLUGO) && strchr("),
         setup="bpf_hash"),
    Case("ring-buffer-size", "EINVAL",
         "bpftool map create /sys/fs/bpf/m type ringbuf key 0 value 0 entries 1000000 name m",
         at("kernel/bpf/ringbuf.c", "ringbuf_map_alloc", "if (attr->key_size ... !PAGE_ALIGNED(attr->max_entries))")),
    Case("helper-needs-gpl", "EINVAL", "fails helper-needs-gpl",
         at("kernel/bpf/verifier.c", "check_helper_call", "!env->prog->gpl_compatible && fn->gpl_only")),
]
