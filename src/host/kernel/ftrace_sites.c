#include "host/kernel/ftrace_sites.h"

#include <stdlib.h>

#include "arch/arch.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"

#define SITES_MAX (1 << 20)
#define GROUPS_MAX 16384

/* struct ftrace_page and struct dyn_ftrace of x86-64. Another layout fails the test for ascending addresses. */
struct site_group {
	uint64_t next, records;
	uint32_t count;
};

struct site_record {
	uint64_t address, flags;
};

static struct error *unexpected(void)
{
	return error_new("ftrace's table is not as expected");
}

static struct error *add_group(struct host *host, const struct site_group *group, u64_vec *sites)
{
	cleanup_free struct site_record *records = NULL;
	struct error *error;

	if (sites->count + group->count > SITES_MAX)
		return unexpected();
	records = xcalloc(group->count, sizeof(*records));
	error = group->count ? kernel_read(host, group->records, records, group->count * sizeof(*records)) : NULL;
	for (size_t i = 0; !error && i < group->count; i++) {
		if (records[i].address <= INT64_MAX || (i && records[i].address < records[i - 1].address))
			return unexpected();
		vec_push(sites, records[i].address);
	}
	return error;
}

/* The sites of vmlinux come first and are most, so only the modules' are moved. */
static void sort_sites(u64_vec *sites)
{
	for (size_t i = 1; i < sites->count; i++) {
		if (sites->items[i] < sites->items[i - 1]) {
			size_t first = 0;
			uint64_t lowest = UINT64_MAX;

			for (size_t later = i; later < sites->count; later++)
				lowest = MIN(lowest, sites->items[later]);
			while (sites->items[first] < lowest)
				first++;
			qsort(sites->items + first, sites->count - first, sizeof(*sites->items), compare_u64);
			return;
		}
	}
}

static struct error *read_sites(struct host *host, u64_vec *sites)
{
	uint64_t start = kernel_symbol_address(host, NULL, "ftrace_pages_start");
	struct site_group group = { 0 };
	struct error *error = start ? kernel_read(host, start, &group.next, sizeof(group.next))
				    : error_new("kallsyms lacks ftrace_pages_start (CONFIG_KALLSYMS_ALL)");

	for (size_t groups = 0; !error && group.next; groups++)
		error = groups == GROUPS_MAX ? unexpected()
					     : kernel_read(host, group.next, &group, sizeof(group))
						       ?: add_group(host, &group, sites);
	if (error)
		sites->count = 0;
	sort_sites(sites);
	return error;
}

const u64_vec *kernel_ftrace_sites(struct host *host)
{
	struct error *error;

	if (host->ftrace_sites_age == kernel_module_changes(host) + 1)
		return &host->ftrace_sites;
	host->ftrace_sites.count = 0;
	error = read_sites(host, &host->ftrace_sites);
	host->ftrace_sites_age = kernel_module_changes(host) + 1;
	if (error)
		log_debug(host->log, "judging ftrace sites by the code alone: %s", error->message);
	error_free(error);
	return &host->ftrace_sites;
}

bool ftrace_sites_hold(const u64_vec *sites, uint64_t address)
{
	return sites->count && bsearch(&address, sites->items, sites->count, sizeof(address), compare_u64);
}

/* Thousands of stubs are only a jump to some function. A hook's jump leads to generated code. */
static bool is_stub(struct host *host, uint64_t address, const uint8_t *site)
{
	struct instruction jump;
	const struct symbol *target;

	if (!instruction_decode(site, arch.call_size, address, &jump) || jump.flow != FLOW_REL_JMP)
		return false;
	target = kernel_symbol_at(host, jump.target);
	return target && target->kind != SYMBOL_TRAMPOLINE;
}

/* A notrace function may begin with a call or a no-op too, and a trampoline would be patched over that no-op. */
bool has_hook_site(struct host *host, uint64_t start, const uint8_t *code, size_t size)
{
	size_t end = arch.hook_site_end(code, size), site = end - arch.call_size;
	const u64_vec *sites = kernel_ftrace_sites(host);

	if (!end)
		return false;
	if (sites->count)
		return ftrace_sites_hold(sites, start + site);
	return !is_stub(host, start + site, code + site);
}
