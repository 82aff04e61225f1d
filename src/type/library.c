#include "type/library.h"

#include <bpf/btf.h>

#include "base/table.h"
#include "type/names.h"

#define MAX_CONVERSION_DEPTH 64

struct type_library {
	struct btf *btf;
	struct type_library *base;
	uint32_t first_id;
	unsigned int depth;
	struct arena arena;
	struct table converted;
	struct name_index names[NAME_SPACES];
};

/* GCC's names for integers, and the ones that people write. */
static const struct {
	const char *gcc, *usual;
} spellings[] = {
	{ "short int", "short" },
	{ "short unsigned int", "unsigned short" },
	{ "long int", "long" },
	{ "long unsigned int", "unsigned long" },
	{ "long long int", "long long" },
	{ "long long unsigned int", "unsigned long long" },
	{ "__int128 unsigned", "unsigned __int128" },
};

const char *integer_usual_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		if (text_equal(name, spellings[i].gcc))
			return spellings[i].usual;
	}
	return name;
}

struct type_library *type_library_new(struct btf *btf, struct type_library *base)
{
	struct type_library *library = xcalloc(1, sizeof(*library));

	library->btf = btf;
	library->base = base;
	library->first_id = base ? btf__type_cnt(base->btf) : 1;
	for (enum name_space space = 0; space < NAME_SPACES; space++)
		library->names[space] =
			(struct name_index){ .btf = btf, .first_id = library->first_id, .space = space };
	return library;
}

void type_library_free(struct type_library *library)
{
	if (!library)
		return;
	for (enum name_space space = 0; space < NAME_SPACES; space++)
		name_index_free(&library->names[space]);
	table_free(&library->converted);
	arena_free(&library->arena);
	btf__free(library->btf);
	free(library);
}

const struct btf *type_library_btf(const struct type_library *library)
{
	return library->btf;
}

static const char *name_or(const struct type_library *library, uint32_t offset, const char *fallback)
{
	const char *name = btf__name_by_offset(library->btf, offset);

	return name && *name ? name : fallback;
}

static struct type *new_tagged(struct type_library *library, enum type_kind kind, const struct btf_type *raw)
{
	return type_tagged(&library->arena, kind, name_or(library, raw->name_off, NULL),
			   btf_is_fwd(raw) ? 0 : raw->size);
}

static const struct type *convert_number(struct type_library *library, const struct btf_type *raw)
{
	struct type *type = arena_new(&library->arena, struct type);

	if (!raw->size || raw->size > 16)
		return &type_void;
	*type = (struct type){ .kind = TYPE_FLOAT, .name = name_or(library, raw->name_off, "int"), .size = raw->size };
	if (btf_is_float(raw))
		return type;
	type->name = integer_usual_name(type->name);
	type->kind = btf_int_encoding(raw) & BTF_INT_BOOL ? TYPE_BOOL : TYPE_INT;
	type->is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
	type->is_char = raw->size == 1 && text_equal(type->name, "char");
	return type;
}

static const struct type *convert_enum(struct type_library *library, const struct btf_type *raw)
{
	struct type *type = new_tagged(library, TYPE_ENUM, raw);
	struct enumerator *items = arena_alloc(&library->arena, btf_vlen(raw) * sizeof(*items));

	if (type->size > 8)
		return &type_void;
	type->is_signed = btf_kflag(raw);
	type->count = btf_vlen(raw);
	type->enumerators = items;
	for (uint32_t i = 0; i < type->count; i++) {
		if (btf_is_enum64(raw)) {
			items[i].name = name_or(library, btf_enum64(raw)[i].name_off, "?");
			items[i].value = (int64_t)btf_enum64_value(&btf_enum64(raw)[i]);
		} else {
			int32_t value = btf_enum(raw)[i].val;

			items[i].name = name_or(library, btf_enum(raw)[i].name_off, "?");
			items[i].value = type->is_signed ? value : (int64_t)(uint32_t)value;
		}
	}
	return type;
}

/* Without the kind flag on its struct, a bit-field is described by an integer type of its own. */
static void read_old_bit_field(const struct type_library *library, uint32_t id, struct member *member)
{
	int resolved = member->type->kind == TYPE_INT || member->type->kind == TYPE_BOOL
			       ? btf__resolve_type(library->btf, id)
			       : -1;
	const struct btf_type *raw = resolved > 0 ? btf__type_by_id(library->btf, resolved) : NULL;

	if (!raw || !btf_is_int(raw))
		return;
	member->bit_offset += btf_int_offset(raw);
	if (btf_int_bits(raw) != raw->size * 8 || member->bit_offset % 8)
		member->bit_size = btf_int_bits(raw);
}

static void load_members(struct type *type)
{
	struct type_library *library = type->origin;
	const struct type *original = type_library_get(library, type->origin_id);
	const struct btf_type *raw = btf__type_by_id(library->btf, type->origin_id);
	struct member *items;

	/* Typedefs and qualifiers make copies, which share one list. */
	if (original != type) {
		type->members = type_members(original);
		return;
	}
	items = arena_alloc(&library->arena, btf_vlen(raw) * sizeof(*items));
	for (uint32_t i = 0; i < btf_vlen(raw); i++) {
		const struct btf_member *member = &btf_members(raw)[i];

		items[i] = (struct member){
			.name = name_or(library, member->name_off, NULL),
			.type = type_library_get(library, member->type),
			.bit_offset = btf_member_bit_offset(raw, i),
			.bit_size = btf_member_bitfield_size(raw, i),
		};
		if (!btf_kflag(raw))
			read_old_bit_field(library, member->type, &items[i]);
	}
	type->members = (struct members){ items, btf_vlen(raw) };
}

static void load_definition(struct type *type)
{
	const struct type *declaration = type_library_get(type->origin, type->origin_id);
	const struct type *definition = type_library_find(type->origin, declaration->name);

	if (definition && definition->size) {
		type->target = definition;
		type->members = type_members(definition);
	}
}

static const struct type *convert_aggregate(struct type_library *library, const struct btf_type *raw, uint32_t id)
{
	bool is_union = btf_is_fwd(raw) ? btf_kflag(raw) : btf_is_union(raw);
	struct type *type = new_tagged(library, is_union ? TYPE_UNION : TYPE_STRUCT, raw);

	type->load_members = btf_is_fwd(raw) ? load_definition : load_members;
	type->origin = library;
	type->origin_id = id;
	return type;
}

static const struct type *convert_prototype(struct type_library *library, const struct btf_type *raw)
{
	const struct btf_param *parameters = btf_params(raw);
	bool is_variadic = btf_vlen(raw) && !parameters[btf_vlen(raw) - 1].type;
	size_t count = btf_vlen(raw) - is_variadic;
	struct member *items = arena_alloc(&library->arena, count * sizeof(*items));

	for (size_t i = 0; i < count; i++) {
		items[i].name = name_or(library, parameters[i].name_off, NULL);
		items[i].type = type_library_get(library, parameters[i].type);
	}
	return type_function(&library->arena, type_library_get(library, raw->type), (struct members){ items, count },
			     is_variadic);
}

static const struct type *convert(struct type_library *library, const struct btf_type *raw, uint32_t id)
{
	struct arena *arena = &library->arena;

	switch (btf_kind(raw)) {
	case BTF_KIND_INT:
	case BTF_KIND_FLOAT:
		return convert_number(library, raw);
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return convert_enum(library, raw);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		return convert_aggregate(library, raw, id);
	case BTF_KIND_FUNC_PROTO:
		return convert_prototype(library, raw);
	case BTF_KIND_PTR:
		return type_pointer_to(arena, type_library_get(library, raw->type));
	case BTF_KIND_ARRAY:
		return type_array_of(arena, type_library_get(library, btf_array(raw)->type), btf_array(raw)->nelems);
	case BTF_KIND_TYPEDEF:
		return type_alias(arena, type_library_get(library, raw->type), name_or(library, raw->name_off, "?"));
	case BTF_KIND_CONST:
		return type_qualified(arena, type_library_get(library, raw->type), "const");
	case BTF_KIND_VOLATILE:
		return type_qualified(arena, type_library_get(library, raw->type), "volatile");
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
	case BTF_KIND_DECL_TAG:
	case BTF_KIND_FUNC:
	case BTF_KIND_VAR:
		return type_library_get(library, raw->type);
	default:
		return &type_void;
	}
}

const struct type *type_library_get(struct type_library *library, uint32_t id)
{
	const struct type *type;

	while (library->base && id < library->first_id)
		library = library->base;
	type = table_get(&library->converted, id);
	if (type)
		return type;
	if (!id || id >= btf__type_cnt(library->btf) || library->depth == MAX_CONVERSION_DEPTH)
		return &type_void;

	/* Members load later, so only broken BTF comes back to a type that is being converted. */
	table_put(&library->converted, id, (void *)&type_void);
	library->depth++;
	type = convert(library, btf__type_by_id(library->btf, id), id);
	library->depth--;
	table_put(&library->converted, id, (void *)type);
	return type;
}

uint32_t type_library_function(struct type_library *library, const char *name, unsigned int *count)
{
	cleanup_vec type_id_vec ids = { 0 };

	name_index_find(&library->names[NAMES_FUNCTIONS], name, &ids);
	if (count)
		*count = ids.count;
	return ids.count ? ids.items[0] : 0;
}

/* The name under which BTF may list the type that C spells `name`, if not under `name` itself. */
static const char *listed_name(const char *name)
{
	if (starts_with(name, "struct ") || starts_with(name, "union ") || starts_with(name, "enum "))
		return strchr(name, ' ') + 1;
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		if (text_equal(name, spellings[i].usual))
			return spellings[i].gcc;
	}
	return name;
}

static const struct type *find_listed(struct type_library *library, const char *listed, const char *name)
{
	const struct type *incomplete = NULL;

	for (; library; library = library->base) {
		cleanup_vec type_id_vec ids = { 0 };

		name_index_find(&library->names[NAMES_TYPES], listed, &ids);
		vec_each (id, &ids) {
			const struct type *type = type_library_get(library, *id);

			if (!text_equal(type->name, name))
				continue;
			if (type->size && (type->kind != TYPE_ENUM || type->count))
				return type;
			incomplete = type;
		}
	}
	return incomplete;
}

const struct type *type_library_find(struct type_library *library, const char *name)
{
	const char *listed = listed_name(name);
	const struct type *type = find_listed(library, listed, name);
	bool respelled = !ends_with(name, listed);

	return !type && respelled ? find_listed(library, name, name) : type;
}

const struct type *type_library_constant(struct type_library *library, const char *name, int64_t *value)
{
	for (; library; library = library->base) {
		cleanup_vec type_id_vec ids = { 0 };
		const struct type *type;

		name_index_find(&library->names[NAMES_CONSTANTS], name, &ids);
		type = ids.count ? type_library_get(library, ids.items[0]) : &type_void;
		for (uint32_t i = 0; i < type->count; i++) {
			if (text_equal(type->enumerators[i].name, name)) {
				*value = type->enumerators[i].value;
				return type;
			}
		}
	}
	return NULL;
}
