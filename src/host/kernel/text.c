#include "host/kernel/text.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

#define KPROBE_BUCKETS 64
#define KPROBES_MAX (1 << 20)
#define READ_ATTEMPTS 4

struct kprobe_site {
	uint64_t address, detour;
	uint8_t original[KPROBE_PATCH_MAX];
};

struct kprobe_layout {
	size_t size, address, opcode, displaced, detour;
};

struct kprobe_sites {
	uint64_t table; /* 0 if kallsyms lacks it */
	uint64_t buckets[KPROBE_BUCKETS];
	vec(struct kprobe_site) sites;
};

static size_t offset_in(const struct type *type, const char *name)
{
	struct member member;

	return type && type_find_member(type, name, &member) ? member.bit_offset / 8 : 0;
}

static bool find_layout(struct host *host, struct kprobe_layout *layout)
{
	const struct type *plain = kernel_type(host, "struct kprobe"), *optimized, *detour;

	if (!plain)
		return false;
	optimized = kernel_type(host, "struct optimized_kprobe");
	detour = kernel_type(host, "struct arch_optimized_insn");
	*layout = (struct kprobe_layout){
		.size = optimized ? optimized->size : plain->size,
		.address = offset_in(plain, "addr"),
		.opcode = offset_in(plain, "opcode"),
		.displaced = offset_in(optimized, "optinsn") + offset_in(detour, "copied_insn"),
		.detour = offset_in(optimized, "optinsn") + offset_in(detour, "insn"),
	};
	return true;
}

static uint64_t word_at(const uint8_t *bytes, size_t offset)
{
	struct cursor cursor = cursor_over(bytes + offset, sizeof(uint64_t));

	return cursor_integer(&cursor, sizeof(uint64_t));
}

/* Any kprobe is read as an optimized one; its detour counts only if the text really jumps there. */
static void read_bucket(struct host *host, const struct kprobe_layout *layout, uint64_t next)
{
	cleanup_free uint8_t *kprobe = xmalloc(layout->size);
	struct kprobe_sites *known = host->kprobes;

	while (next && known->sites.count < KPROBES_MAX) {
		struct error *error = kernel_read(host, next, kprobe, layout->size);
		struct kprobe_site *site;

		error_free(error);
		if (error)
			return;
		site = vec_push(&known->sites, { .address = word_at(kprobe, layout->address) });
		site->detour = word_at(kprobe, layout->detour);
		site->original[0] = kprobe[layout->opcode];
		memcpy(site->original + 1, kprobe + layout->displaced, KPROBE_PATCH_MAX - 1);
		next = word_at(kprobe, 0); /* the hash list comes first */
	}
}

/* A new kprobe goes to the head of its bucket, so unchanged heads mean that none has come. */
static bool refresh_sites(struct host *host)
{
	uint64_t buckets[KPROBE_BUCKETS] = { 0 };
	struct kprobe_layout layout;

	if (!host->kprobes) {
		host->kprobes = xcalloc(1, sizeof(*host->kprobes));
		host->kprobes->table = kernel_symbol_address(host, NULL, "kprobe_table");
	}
	if (host->kprobes->table)
		error_free(kernel_read(host, host->kprobes->table, buckets, sizeof(buckets)));
	if (!memcmp(buckets, host->kprobes->buckets, sizeof(buckets)) || !find_layout(host, &layout))
		return false;
	memcpy(host->kprobes->buckets, buckets, sizeof(buckets));
	host->kprobes->sites.count = 0;
	for (size_t i = 0; i < KPROBE_BUCKETS; i++)
		read_bucket(host, &layout, buckets[i]);
	return true;
}

struct error *kernel_text_read(struct host *host, uint64_t address, uint8_t *bytes, size_t size)
{
	struct error *error;
	int attempts = 0;

	do
		error = kernel_read(host, address, bytes, size);
	while (!error && refresh_sites(host) && ++attempts < READ_ATTEMPTS);
	if (error)
		return error;
	vec_each (site, &host->kprobes->sites)
		if (site->address - address < size)
			arch.kprobe_undo(bytes + (site->address - address), size - (site->address - address),
					 site->address, site->detour, site->original);
	return NULL;
}

void kprobe_sites_close(struct kprobe_sites *sites)
{
	if (sites)
		vec_free(&sites->sites);
	free(sites);
}
