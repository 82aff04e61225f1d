#include "host/bpf/tail_calls.h"

#include <errno.h>

#include "host/bpf/calls.h"

/* A read-only descriptor and the number of slots, or a negative value if it is gone or of another kind. */
static int open_tail_call_map(uint32_t id, uint32_t *slots)
{
	LIBBPF_OPTS(bpf_get_fd_by_id_opts, options, .open_flags = BPF_F_RDONLY);
	cleanup_close int fd = bpf_map_get_fd_by_id_opts(id, &options);
	struct bpf_map_info info = { 0 };

	if (fd < 0 || read_bpf_info(fd, &info) || info.type != BPF_MAP_TYPE_PROG_ARRAY)
		return -1;
	*slots = info.max_entries;
	return take_fd(&fd);
}

static bool uses_tail_call_map(int fd, uint32_t map_count)
{
	cleanup_free uint32_t *ids = xcalloc(map_count, sizeof(*ids));
	struct bpf_prog_info request = { .nr_map_ids = map_count, .map_ids = (uintptr_t)ids };
	uint32_t slots;

	if (read_bpf_info(fd, &request))
		return true;
	for (uint32_t i = 0; i < map_count; i++) {
		cleanup_close int map_fd = open_tail_call_map(ids[i], &slots);

		if (map_fd >= 0)
			return true;
	}
	return false;
}

/* False only if the instructions can be read and none is a tail call. */
static bool may_have_tail_call(int fd, uint32_t code_size)
{
	cleanup_free struct bpf_insn *code = xcalloc(code_size + 1, 1);
	struct bpf_prog_info request = { .xlated_prog_len = code_size, .xlated_prog_insns = (uintptr_t)code };

	if (read_bpf_info(fd, &request) || !request.xlated_prog_insns || !code[0].code)
		return true;
	/* With kptr_restrict every helper's number reads as 0. */
	for (size_t i = 0; i < code_size / sizeof(*code); i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    (code[i].imm == BPF_FUNC_tail_call || !code[i].imm))
			return true;
	return false;
}

bool makes_tail_calls(int fd, const struct bpf_prog_info *info)
{
	/* The map alone does not tell: the verifier keeps it when it removes a tail call as dead code. */
	return info->nr_map_ids && uses_tail_call_map(fd, info->nr_map_ids) &&
	       (!info->xlated_prog_len || may_have_tail_call(fd, info->xlated_prog_len));
}

struct error *tail_call_targets(u64_vec *ids)
{
	uint32_t map_id = 0;
	int status;

	while (!(status = bpf_map_get_next_id(map_id, &map_id))) {
		uint32_t slots = 0, program_id;
		cleanup_close int fd = open_tail_call_map(map_id, &slots);

		for (uint32_t slot = 0; slot < slots; slot++)
			if (!bpf_map_lookup_elem(fd, &slot, &program_id))
				vec_push(ids, program_id);
	}
	return status == -ENOENT ? NULL : error_os(-status, "cannot list the BPF maps");
}
