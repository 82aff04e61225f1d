#include "host/kernel/sysctls.h"

#include <sys/stat.h>

#include "base/bits.h"
#include "base/text.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

#define NAME_SIZE 64
/* The trees are read without their lock, so a walk may be led in circles. */
#define NODES_MAX 65536

static const struct {
	const char *tag, *first;
} namespaces[] = {
	{ "net", "init_net" },
	{ "ipc_namespace", "init_ipc_ns" },
	{ "user_namespace", "init_user_ns" },
	{ "pid_namespace", "init_pid_ns" },
};

/* A folder is a tree of nodes. Each has a header, whose arrays of nodes and of entries are in step. */
struct layout {
	uint64_t set_folder, folder_root, left, right, node_header, header_entries, header_nodes;
	uint64_t name, data, length, mode, node_size, entry_size;
};

struct visit {
	uint64_t node;
	const char *folder; /* with a dot at its end */
	uint64_t header, entries, nodes, entry, name, data, length, mode, left, right, root;
};

typedef vec(struct visit) visit_vec;

uint64_t first_namespace(struct host *host, const char *tag)
{
	for (size_t i = 0; i < COUNT_OF(namespaces); i++)
		if (text_equal(namespaces[i].tag, tag))
			return kernel_symbol_address(host, NULL, namespaces[i].first);
	return 0;
}

static bool find_offset(struct host *host, const char *owner, const char *name, uint64_t *offset)
{
	const struct type *type = kernel_type(host, owner);
	struct member member;

	if (!type || !type_find_member(type, name, &member))
		return false;
	*offset = member.bit_offset / 8;
	return true;
}

static bool find_layout(struct host *host, struct layout *layout)
{
	const struct {
		const char *owner, *name;
		uint64_t *offset;
	} members[] = {
		{ "struct ctl_table_set", "dir", &layout->set_folder },
		{ "struct ctl_dir", "root", &layout->folder_root },
		{ "struct rb_node", "rb_left", &layout->left },
		{ "struct rb_node", "rb_right", &layout->right },
		{ "struct ctl_node", "header", &layout->node_header },
		{ "struct ctl_table_header", "ctl_table", &layout->header_entries },
		{ "struct ctl_table_header", "node", &layout->header_nodes },
		{ "struct ctl_table", "procname", &layout->name },
		{ "struct ctl_table", "data", &layout->data },
		{ "struct ctl_table", "maxlen", &layout->length },
		{ "struct ctl_table", "mode", &layout->mode },
	};

	for (size_t i = 0; i < COUNT_OF(members); i++)
		if (!find_offset(host, members[i].owner, members[i].name, members[i].offset))
			return false;
	layout->node_size = kernel_type(host, "struct ctl_node")->size;
	layout->entry_size = kernel_type(host, "struct ctl_table")->size;
	return layout->node_size;
}

/* For each visit, `size` bytes at an offset from its member at `from`; zeros where that fails. The caller frees them.
 */
static void *read_for_each(struct host *host, const visit_vec *visits, size_t from, uint64_t offset, size_t size)
{
	cleanup_free uint64_t *addresses = xcalloc(visits->count, sizeof(*addresses));
	cleanup_free bool *readable = xcalloc(visits->count, sizeof(*readable));
	void *bytes = xcalloc(visits->count, size);

	for (size_t i = 0; i < visits->count; i++)
		addresses[i] = *(const uint64_t *)((const char *)&visits->items[i] + from) + offset;
	error_free(kernel_read_many(host, addresses, visits->count, size, bytes, readable));
	return bytes;
}

static void follow(struct host *host, visit_vec *visits, size_t from, uint64_t offset, size_t to)
{
	cleanup_free uint64_t *words = read_for_each(host, visits, from, offset, sizeof(*words));

	for (size_t i = 0; i < visits->count; i++)
		*(uint64_t *)((char *)&visits->items[i] + to) = words[i];
}

#define IN_VISIT(member) offsetof(struct visit, member)

static void read_visits(struct host *host, const struct layout *layout, visit_vec *visits)
{
	follow(host, visits, IN_VISIT(node), layout->left, IN_VISIT(left));
	follow(host, visits, IN_VISIT(node), layout->right, IN_VISIT(right));
	follow(host, visits, IN_VISIT(node), layout->node_header, IN_VISIT(header));
	follow(host, visits, IN_VISIT(header), layout->header_entries, IN_VISIT(entries));
	follow(host, visits, IN_VISIT(header), layout->header_nodes, IN_VISIT(nodes));
	/* The header of a folder is the start of its struct. */
	follow(host, visits, IN_VISIT(header), layout->folder_root, IN_VISIT(root));
	vec_each (visit, visits)
		visit->entry = visit->entries + (visit->node - visit->nodes) / layout->node_size * layout->entry_size;
	follow(host, visits, IN_VISIT(entry), layout->name, IN_VISIT(name));
	follow(host, visits, IN_VISIT(entry), layout->data, IN_VISIT(data));
	follow(host, visits, IN_VISIT(entry), layout->length, IN_VISIT(length));
	follow(host, visits, IN_VISIT(entry), layout->mode, IN_VISIT(mode));
}

static void add_visit(visit_vec *visits, uint64_t node, const char *folder)
{
	if (node)
		vec_push(visits, { .node = node, .folder = folder });
}

/* Takes one level of the trees at a time, since many reads cost hardly more than one. */
static void walk(struct host *host, const struct layout *layout, visit_vec *level, struct arena *arena,
		 sysctl_vec *sysctls)
{
	for (size_t count = level->count; level->count && count < NODES_MAX; count += level->count) {
		cleanup_vec visit_vec visits = *level;
		cleanup_free char *names = NULL;

		*level = (visit_vec){ 0 };
		read_visits(host, layout, &visits);
		names = read_for_each(host, &visits, IN_VISIT(name), 0, NAME_SIZE);
		vec_each (visit, &visits) {
			const char *own = names + (visit - visits.items) * NAME_SIZE;
			const char *name = arena_printf(arena, "%s%.*s", visit->folder, NAME_SIZE, own);
			mode_t mode = low_bytes(visit->mode, sizeof(uint16_t));

			add_visit(level, visit->left, visit->folder);
			add_visit(level, visit->right, visit->folder);
			if (S_ISDIR(mode))
				add_visit(level, visit->root, arena_printf(arena, "%s.", name));
			else if (*own && !S_ISLNK(mode))
				vec_push(sysctls, { name, visit->data, low_bytes(visit->length, sizeof(int)) });
		}
	}
}

static void add_sets(struct host *host, const struct layout *layout, const char *tag, uint64_t address,
		     visit_vec *roots)
{
	cleanup_free char *name = xasprintf("struct %s", tag);
	const struct type *owner = address ? kernel_type(host, name) : NULL;
	struct members members = owner ? type_members(owner) : (struct members){ 0 };

	for (size_t i = 0; i < members.count; i++) {
		uint64_t folder = address + members.items[i].bit_offset / 8 + layout->set_folder, root = 0;

		if (!text_equal(members.items[i].type->tag, "ctl_table_set"))
			continue;
		error_free(kernel_read(host, folder + layout->folder_root, &root, sizeof(root)));
		add_visit(roots, root, "");
	}
}

void sysctls_list(struct host *host, struct arena *arena, sysctl_vec *sysctls)
{
	cleanup_vec visit_vec roots = { 0 };
	struct layout layout;

	if (!find_layout(host, &layout))
		return;
	add_sets(host, &layout, "ctl_table_root", kernel_symbol_address(host, NULL, "sysctl_table_root"), &roots);
	for (size_t i = 0; i < COUNT_OF(namespaces); i++)
		add_sets(host, &layout, namespaces[i].tag, first_namespace(host, namespaces[i].tag), &roots);
	walk(host, &layout, &roots, arena, sysctls);
}
