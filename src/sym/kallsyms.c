#include "sym/kallsyms.h"

#include "arch/arch.h"
#include "base/search.h"
#include "base/text.h"

/*
 * The kernel does not tell where a module's last function or a trampoline ends. A guard page follows each allocation
 * of code, so this much from its start cannot reach into another.
 */
#define LAST_SYMBOL_SIZE 4096
/* It does not tell the size of a variable either. */
#define VARIABLE_SIZE_MAX 16384
#define HIDDEN_ADDRESS "0000000000000000"

bool module_names_equal(const char *a, const char *b, size_t length)
{
	for (size_t i = 0; i < length && (a[i] || b[i]); i++)
		if ((a[i] == '-' ? '_' : a[i]) != (b[i] == '-' ? '_' : b[i]))
			return false;
	return true;
}

static uint16_t find_owner(struct kallsyms *table, const char *name)
{
	/* The symbols of one owner mostly stand together, so search from the newest. */
	for (size_t i = table->owners.count - 1; i; i--)
		if (text_equal(table->owners.items[i], name))
			return (uint16_t)i;
	vec_push(&table->owners, xstrdup(name));
	return (uint16_t)(table->owners.count - 1);
}

static const char *parse_hex(const char *text, uint64_t *number)
{
	uint64_t value = 0;

	for (;; text++) {
		unsigned int digit = (unsigned int)*text - '0', letter = (unsigned int)*text - 'a';

		if (digit > 9 && letter > 5)
			break;
		value = value << 4 | (digit > 9 ? letter + 10 : digit);
	}
	*number = value;
	return text;
}

void kallsyms_add(struct kallsyms *table, uint64_t address, char type, const char *name, size_t length,
		  const char *owner)
{
	/* Local labels and ARM's mapping symbols lie inside functions. */
	if (!address || !length || *name == '.' || *name == '$')
		return;
	if (!table->owners.count)
		vec_push(&table->owners, NULL);
	vec_push(&table->entries,
		 { address, (uint32_t)table->names.size, owner ? find_owner(table, owner) : 0, type, (uint8_t)length });
	put_bytes(&table->names, name, length);
	put_char(&table->names, '\0');
}

/* "ADDRESS TYPE NAME", and for some "\t[OWNER]". */
static void parse_line(struct kallsyms *table, const char *line, char *end, bool with_vmlinux)
{
	const char *name, *tab;
	uint64_t address;

	if (line == end || (!with_vmlinux && end[-1] != ']'))
		return;
	line = parse_hex(line, &address);
	if (end - line < 4 || line[0] != ' ' || line[2] != ' ')
		return;
	name = line + 3;
	tab = end[-1] == ']' ? memchr(name, '\t', (size_t)(end - name)) : NULL;
	if (tab)
		end[-1] = '\0';
	kallsyms_add(table, address, line[1], name, (size_t)((tab ?: end) - name),
		     tab && end - tab > 3 ? tab + 2 : NULL);
}

static int compare_entries(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return a->address != b->address ? ORDER(a->address, b->address) : ORDER(a->name, b->name);
}

/* vmlinux comes first and in order, so sort only from where the others belong. */
static void sort_entries(struct kallsyms_entry *entries, size_t count)
{
	uint64_t lowest = UINT64_MAX;
	size_t sorted = 1;

	while (sorted < count && entries[sorted - 1].address <= entries[sorted].address)
		sorted++;
	if (sorted >= count)
		return;
	for (size_t i = sorted; i < count; i++)
		lowest = MIN(lowest, entries[i].address);
	while (sorted && entries[sorted - 1].address > lowest)
		sorted--;
	qsort(entries + sorted, count - sorted, sizeof(*entries), compare_entries);
}

static bool is_code(const struct kallsyms_entry *entry)
{
	return entry->type == 't' || entry->type == 'T' || entry->type == 'w' || entry->type == 'W';
}

/* Padding before a function, or the edge of a section. */
static bool is_marker(const char *name)
{
	if (name[0] != '_')
		return false;
	if (name[1] != '_')
		return text_equal(name, "_text") || text_equal(name, "_stext");
	if (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))
		return true;
	return ends_with(name, "_text_start") || ends_with(name, "_text_end") || starts_with(name, "__indirect_thunk_");
}

/*
 * Lower is better known. First come the names that say what the code does, then the others by their leading
 * underscores, then generated ones, and last the startup code's.
 */
static size_t obscurity(const char *name)
{
	const char *const generated[] = { arch.syscalls.compat_prefix, "__do_", "__se_" };
	const size_t worst = 100;

	if (kernel_plain_name(name) != name)
		return worst + 1 + ends_with(name, "_thunk_array");
	if (text_equal(name, "init_module") || text_equal(name, "cleanup_module") || ends_with(name, "_thunk_array"))
		return worst;
	if (starts_with(name, arch.syscalls.by_abi[ABI_64].prefix) || starts_with(name, "__arm64_sys_") ||
	    arch.thunk_kind(name))
		return 0;
	for (size_t i = 0; i < COUNT_OF(generated); i++)
		if (starts_with(name, generated[i]))
			return worst;
	return 1 + strspn(name, "_");
}

static void add_symbol(symbol_vec *symbols, struct symbol symbol)
{
	struct symbol *slot = vec_push(symbols, symbol);

	for (; slot > symbols->items && slot[-1].start == symbol.start; slot--) {
		if (obscurity(slot[-1].name) <= obscurity(symbol.name))
			break;
		slot[0] = slot[-1];
		slot[-1] = symbol;
	}
}

/* `next` is the first entry at a higher address, or NULL. */
static uint64_t size_of(const struct kallsyms_entry *entry, const struct kallsyms_entry *next, bool generated)
{
	if (!next)
		return LAST_SYMBOL_SIZE;
	if (!entry->owner || (!generated && next->owner == entry->owner && is_code(next)))
		return next->address - entry->address;
	return MIN(next->address - entry->address, LAST_SYMBOL_SIZE);
}

static void add_code(struct kallsyms *table, const struct kallsyms_entry *entry, const struct kallsyms_entry *next)
{
	const char *name = table->names.bytes + entry->name, *owner = table->owners.items[entry->owner];
	bool generated = owner && (text_equal(owner, "bpf") || starts_with(owner, "__builtin__"));
	struct symbol symbol = { .name = name, .start = entry->address, .size = size_of(entry, next, generated) };

	if (is_marker(kernel_plain_name(name)) ||
	    (!owner && (entry->address < table->text_start || entry->address >= table->text_end)))
		return;
	if (!generated) {
		symbol.module = owner;
		add_symbol(&table->functions, symbol);
	} else if (!starts_with(name, "bpf_prog_")) {
		symbol.kind = SYMBOL_TRAMPOLINE;
		add_symbol(&table->trampolines, symbol);
	}
}

static void collect_code(struct kallsyms *table)
{
	const struct kallsyms_entry *entries = table->entries.items;
	size_t count = table->entries.count, next = 0;

	for (size_t i = 0; i < count; i++) {
		while (next < count && entries[next].address <= entries[i].address)
			next++;
		if (is_code(&entries[i]))
			add_code(table, &entries[i], next < count ? &entries[next] : NULL);
	}
}

bool kallsyms_number_if_hidden(struct buffer *text)
{
	const char *start = buffer_text(text), *marker = strstr(start, " _stext\n");
	const size_t before_name = strlen(HIDDEN_ADDRESS " T");
	uint64_t number = 0;

	if (!marker || (size_t)(marker - start) < before_name || !starts_with(marker - before_name, HIDDEN_ADDRESS))
		return false;
	for (char *line = text->bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
		char *digit = starts_with(line, HIDDEN_ADDRESS) ? line + strlen(HIDDEN_ADDRESS) : NULL;

		for (uint64_t rest = ++number; digit && rest; rest >>= 4)
			*--digit = "0123456789abcdef"[rest & 15];
	}
	return true;
}

void kallsyms_parse(struct buffer *text, bool with_vmlinux, struct kallsyms *table)
{
	const char *line = buffer_text(text), *text_end = line + text->size;

	*table = (struct kallsyms){ 0 };
	for (char *end; (end = memchr(line, '\n', (size_t)(text_end - line))); line = end + 1)
		parse_line(table, line, end, with_vmlinux);
	kallsyms_finish(table);
}

void kallsyms_finish(struct kallsyms *table)
{
	sort_entries(table->entries.items, table->entries.count);
	table->text_start = kallsyms_address(table, NULL, "_stext");
	table->text_end = kallsyms_address(table, NULL, "_etext");
	collect_code(table);
}

uint64_t kallsyms_address(const struct kallsyms *table, const char *module, const char *name)
{
	uint8_t length = (uint8_t)strlen(name);

	vec_each (entry, &table->entries) {
		const char *owner;

		if (entry->length != length || strcmp(table->names.bytes + entry->name, name) != 0)
			continue;
		owner = table->owners.items[entry->owner];
		if (owner && module ? module_names_equal(owner, module, SIZE_MAX) : owner == module)
			return entry->address;
	}
	return 0;
}

/* The linker's names for the edges of sections share the address of the variable that comes first. */
static size_t obscurity_of_variable(const char *name)
{
	return 2 * strspn(name, "_") + (ends_with(name, "_start") || ends_with(name, "_end") ? 8 : 0);
}

const char *kallsyms_nearest(const struct kallsyms *table, uint64_t address, uint64_t *offset)
{
	size_t count = count_leading(i, table->entries.count, table->entries.items[i].address <= address);
	const struct kallsyms_entry *best = count ? &table->entries.items[count - 1] : NULL;

	if (!best || address - best->address > VARIABLE_SIZE_MAX || (is_code(best) && address != best->address))
		return NULL;
	for (const struct kallsyms_entry *alias = best;
	     alias-- > table->entries.items && alias->address == best->address;)
		if (obscurity_of_variable(table->names.bytes + alias->name) <=
		    obscurity_of_variable(table->names.bytes + best->name))
			best = alias;
	*offset = address - best->address;
	return table->names.bytes + best->name;
}

const struct symbol *symbol_holding(const symbol_vec *symbols, uint64_t address)
{
	size_t low = count_leading(i, symbols->count, symbols->items[i].start <= address);
	const struct symbol *symbol;

	if (!low)
		return NULL;
	symbol = &symbols->items[low - 1];
	while (symbol > symbols->items && symbol[-1].start == symbol->start)
		symbol--;
	return address - symbol->start < symbol->size ? symbol : NULL;
}

void kallsyms_free(struct kallsyms *table)
{
	vec_each (owner, &table->owners)
		free(*owner);
	vec_free(&table->owners);
	vec_free(&table->entries);
	vec_free(&table->functions);
	vec_free(&table->trampolines);
	buffer_free(&table->names);
}
