#include "sym/elf_symbols.h"

#include "arch/arch.h"
#include "base/table.h"
#include "base/text.h"

#define VERSION_HIDDEN 0x8000
/* Names can share their bytes in a file, but real ones hardly do. */
#define NAME_BYTES_PER_FILE_BYTE 4
#define NAME_BYTES_ALLOWED (1 << 20)

struct entry {
	const char *name;
	uint64_t address, size;
	uint64_t section_end;
	uint8_t traits;
};

struct reader {
	const struct elf_image *image;
	vec(struct entry) entries;
	struct arena *arena;
	size_t name_bytes_max;
	bool is_located; /* the top bits of an address are needed for the number of the object */
};

static bool has_room(const struct reader *reader)
{
	return reader->arena->total <= reader->name_bytes_max;
}

static void add_entry(struct reader *reader, struct entry entry)
{
	vec_each (section, &reader->image->code) {
		uint64_t offset = entry.address - section->address;

		if (offset >= section->size ||
		    (reader->is_located && (section->address | section->size) >> (OBJECT_SHIFT - 1)))
			continue;
		entry.section_end = section->address + section->size;
		entry.size = MIN(entry.size, section->size - offset);
		vec_push(&reader->entries, entry);
		return;
	}
}

static Elf_Scn *next_of_type(Elf *elf, Elf_Scn *section, uint32_t type, GElf_Shdr *header)
{
	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type == type)
			break;
	return section;
}

static bool is_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	/* Assembly code often leaves out the type. */
	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       (type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) == STB_GLOBAL);
}

static void read_table(struct reader *reader, Elf *elf, uint32_t type)
{
	GElf_Shdr header = { 0 }, unused;
	Elf_Data *table = elf_getdata(next_of_type(elf, NULL, type, &header), NULL);
	Elf_Data *versions =
		type == SHT_DYNSYM ? elf_getdata(next_of_type(elf, NULL, SHT_GNU_versym, &unused), NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; table && has_room(reader) && gelf_getsym(table, i, &symbol); i++) {
		const char *name = is_function(&symbol) ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;
		struct entry entry = { .address = symbol.st_value, .size = symbol.st_size };
		size_t length = name ? strcspn(name, "@") : 0;
		GElf_Versym version = 0;

		if (!length)
			continue;
		gelf_getversym(versions, i, &version);
		entry.name = arena_strndup(reader->arena, name, length);
		if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
			entry.traits |= TRAIT_IFUNC;
		if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL)
			entry.traits |= TRAIT_LOCAL;
		if (version & VERSION_HIDDEN || (name[length] && name[length + 1] != '@'))
			entry.traits |= TRAIT_OLD_VERSION;
		add_entry(reader, entry);
	}
}

/* Lower is better known. */
static size_t obscurity(const struct entry *entry)
{
	return (entry->traits & TRAIT_LOCAL ? 1000 : 0) + (entry->traits & TRAIT_OLD_VERSION ? 100 : 0) +
	       MIN(strspn(entry->name, "_"), 99);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return ORDER(a->address, b->address) ?: ORDER(obscurity(a), obscurity(b))
					     ?: ORDER(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name);
}

/* The best known one at each address. */
static void index_ifuncs(const struct reader *reader, struct table *ifuncs)
{
	vec_each (entry, &reader->entries) {
		const struct entry *best = table_get(ifuncs, entry->address);

		if (entry->traits & TRAIT_IFUNC && (!best || compare_entries(entry, best) < 0))
			table_put(ifuncs, entry->address, entry);
	}
}

/* The name of the function whose address the loader puts in each slot of the GOT. */
static void read_slots(const struct reader *reader, struct table *slots)
{
	Elf *elf = reader->image->elf;
	cleanup(table_free) struct table ifuncs = { 0 };
	GElf_Shdr header, names;

	index_ifuncs(reader, &ifuncs);
	for (Elf_Scn *section = NULL; (section = next_of_type(elf, section, SHT_RELA, &header));) {
		Elf_Scn *table = elf_getscn(elf, header.sh_link);
		Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
		GElf_Rela relocation;

		for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
			uint64_t type = GELF_R_TYPE(relocation.r_info);
			const struct entry *ifunc = table_get(&ifuncs, (uint64_t)relocation.r_addend);
			const char *name = NULL;
			GElf_Sym symbol;

			if (type == arch.elf.ifunc_slot)
				name = ifunc ? ifunc->name : NULL;
			else if ((type == arch.elf.jump_slot || type == arch.elf.data_slot) &&
				 gelf_getshdr(table, &names) &&
				 gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
				name = elf_strptr(elf, names.sh_link, symbol.st_name);
			if (name && *name)
				table_put(slots, relocation.r_offset, (void *)name);
		}
	}
}

/* Linkers differ in what they put before a stub's jump through its slot. */
static const char *stub_callee(const struct table *slots, const uint8_t *code, size_t size, uint64_t address)
{
	const char *name = NULL;
	uint64_t slot;

	for (size_t at = 0; !name && at < size; at++)
		if (arch.elf.stub_slot(code + at, size - at, address + at, &slot))
			name = table_get(slots, slot);
	return name;
}

static void read_stubs(struct reader *reader, const struct table *slots, const struct code_section *section)
{
	struct cursor code = section_contents(section->section);
	size_t size = arch.elf.stub_size(code.next, code.left);

	for (uint64_t address = section->address; code.left >= size && has_room(reader); address += size) {
		const char *callee = stub_callee(slots, cursor_bytes(&code, size), size, address);

		if (callee)
			add_entry(reader, (struct entry){ arena_printf(reader->arena, "%s@plt", callee), address, size,
							  0, TRAIT_STUB });
	}
}

/* Whether an entry of this name and address has been shown to it before. */
static bool is_repeated(struct table *seen, const struct entry *entry)
{
	uint64_t key = hash_string(entry->name) + entry->address;

	for (const struct entry *other; (other = table_get(seen, key)); key++)
		if (other->address == entry->address && text_equal(other->name, entry->name))
			return true;
	table_put(seen, key, (void *)entry);
	return false;
}

static void collect(const struct reader *reader, uint64_t base, const char *module, struct elf_symbols *symbols)
{
	const struct entry *entries = reader->entries.items;
	size_t count = reader->entries.count;
	cleanup(table_free) struct table aliases = { 0 };
	uint64_t covered = 0;

	symbols->traits = arena_alloc(&symbols->arena, count + 1);
	for (size_t first = 0, end; first < count; first = end) {
		uint64_t address = entries[first].address, size = 0;

		for (end = first; end < count && entries[end].address == address; end++)
			size = MAX(size, entries[end].size);
		/* Without a size it is a label inside a function, or else reaches to whatever is next. */
		if (!size && address < covered)
			continue;
		if (!size)
			size = MIN(entries[first].section_end, end < count ? entries[end].address : UINT64_MAX) -
			       address;
		covered = MAX(covered, address + size);
		for (size_t i = first; i < end; i++) {
			struct symbol symbol = { entries[i].name, module, base + address, size, SYMBOL_USER };

			if (end - first > 1 && is_repeated(&aliases, &entries[i]))
				continue;
			symbols->traits[symbols->functions.count] = entries[i].traits;
			vec_push(&symbols->functions, symbol);
		}
	}
}

static size_t file_size(const struct elf_image *image)
{
	size_t size = 0;

	return image && elf_rawfile(image->elf, &size) ? size : 0;
}

void elf_symbols_read(const struct elf_image *image, const struct elf_image *debug, uint64_t base, const char *module,
		      struct elf_symbols *symbols)
{
	struct reader reader = { .image = image, .arena = &symbols->arena, .is_located = base != 0 };
	cleanup(table_free) struct table slots = { 0 };

	*symbols = (struct elf_symbols){ 0 };
	reader.name_bytes_max = NAME_BYTES_ALLOWED + NAME_BYTES_PER_FILE_BYTE * (file_size(image) + file_size(debug));
	read_table(&reader, image->elf, SHT_DYNSYM);
	read_table(&reader, image->elf, SHT_SYMTAB);
	if (debug)
		read_table(&reader, debug->elf, SHT_SYMTAB);
	read_slots(&reader, &slots);
	vec_each (section, &image->code)
		if (starts_with(section->name, ".plt") || text_equal(section->name, ".iplt"))
			read_stubs(&reader, &slots, section);
	symbols->is_partial = !has_room(&reader);
	vec_sort(&reader.entries, compare_entries);
	collect(&reader, base, module, symbols);
	vec_free(&reader.entries);
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	vec_free(&symbols->functions);
	arena_free(&symbols->arena);
}
