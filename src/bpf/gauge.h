/* What a gauge adds to the log of hits. See abi/gauge.h. */
#pragma once

#include "abi/gauge.h"
#include "bpf/path_log.h"

static __noinline void gauge_append(struct path_log *log, __u32 site, __u32 detail, __u64 value)
{
	log_append(log, (struct hit){ site, detail, value });
}

static __always_inline bool gauge_read(__u64 address, __u64 *word)
{
	if (SETTING(SET_CONTEXT) == CONTEXT_USER)
		return read_user_word(address, word);
	return !bpf_probe_read_kernel(word, sizeof(*word), (const void *)address);
}

static __always_inline void gauge_log_memory(void *context, const struct gauge_site *site, struct path_log *log)
{
	__u64 address =
		register_at(context, site->base) + register_at(context, site->index) * site->scale + site->displacement;
	__u64 word;

	if (gauge_read(address & ~7ULL, &word))
		gauge_append(log, SITE_GAUGE_MEMORY, address & 7, word);
}

/* An object that cannot be read, as behind a null pointer, is left out. */
static __noinline void gauge_log_object(__u64 address, const struct gauge_object *object, struct path_log *log)
{
	__u64 words[OBJECT_WORDS] = { 0 };

	for (int i = 0; i < OBJECT_HOPS; i++)
		if (i < object->hop_count && !gauge_read(address + object->hops[i], &address))
			return;
	if (object->kind != OBJECT_SOCKET) {
		if (bpf_probe_read_kernel_str(words, sizeof(words), (const void *)address + object->words[0]) <= 1)
			return;
	} else {
		for (int i = 0; i < OBJECT_WORDS; i++)
			if (!gauge_read(address + object->words[i], &words[i]))
				return;
	}
	for (int i = 0; i < OBJECT_WORDS; i++)
		gauge_append(log, SITE_GAUGE_OBJECT, object->kind, words[i]);
}

static __always_inline void gauge_log(void *context, __u64 location)
{
	const struct gauge_site *site = bpf_map_lookup_elem(MAP(MAP_GAUGES), &location);
	__u64 task = task_key();
	struct path_log *log = site && log_is_in_use(first_frame_find(task)) ? log_find(task) : NULL;

	if (!log)
		return;
	gauge_append(log, SITE_GAUGE, 0, location);
	for (int i = 0; i < GAUGE_REGISTERS; i++)
		gauge_append(log, SITE_GAUGE_REGISTER + i, 0, register_at(context, site->registers[i]));
	if (site->reads_memory)
		gauge_log_memory(context, site, log);
	for (__u32 i = 0; i < GAUGE_OBJECTS; i++)
		if (i < site->object_count)
			gauge_log_object(register_at(context, site->objects[i].holder), &site->objects[i], log);
}
