#include "sym/dwarf_types.h"

#include <dwarf.h>

#include "base/text.h"
#include "sym/die.h"
#include "type/library.h"

#define CONVERSION_DEPTH_MAX 64
/* Limits for damaged files, in which a struct can hold itself, and a few bytes can spell an endless name. */
#define NESTING_MAX 256
#define WEIGHT_MAX (16 << 20)
#define PARAMETERS_MAX 256
#define SPELLING_MAX 65536
#define BYTES_PER_STEP_MAX (32 << 20)

typedef vec(struct member) member_vec;

/* What a lazy struct needs to load its members. */
struct origin {
	struct dwarf_types *types;
	Dwarf_Die die;
	bool is_loading;
	unsigned int height; /* how deep structs nest in it */
	uint64_t weight;     /* about how many bytes it takes to spell out all that it holds */
};

static const struct type *type_at(struct dwarf_types *types, Dwarf_Die *die);

static const struct type *dwarf_type_of(struct dwarf_types *types, Dwarf_Die *owner)
{
	Dwarf_Die die;

	if (die_reference(owner, DW_AT_type, &die)) {
		die_complete(&die);
		return type_at(types, &die);
	}
	/* A type that cannot be reached, as in a missing supplement, must not pass for void. */
	types->is_corrupt |= dwarf_hasattr_integrate(owner, DW_AT_type) != 0;
	return &type_void;
}

static bool can_go_on(struct dwarf_types *types)
{
	types->is_corrupt |= types->arena.total > types->arena_limit;
	return !types->is_corrupt;
}

/* A prototype, or the members of a struct, that was asked for from outside. */
static void begin_step(struct dwarf_types *types)
{
	if (!types->nesting)
		types->arena_limit = types->arena.total + BYTES_PER_STEP_MAX;
}

static uint32_t size_of(Dwarf_Die *die)
{
	return (uint32_t)die_number(die, DW_AT_byte_size, 0);
}

static const struct type *convert_number(struct dwarf_types *types, Dwarf_Die *die)
{
	uint64_t encoding = die_number(die, DW_AT_encoding, 0);
	struct type *type = arena_new(&types->arena, struct type);

	type->size = size_of(die);
	if (!type->size || type->size > 16 || encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float ||
	    encoding >= DW_ATE_lo_user)
		return &type_void;
	type->kind = encoding == DW_ATE_boolean ? TYPE_BOOL : TYPE_INT;
	if (encoding == DW_ATE_float)
		type->kind = TYPE_FLOAT;
	type->name = integer_usual_name(dwarf_diename(die) ?: "int");
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_char = type->size == 1 && text_equal(type->name, "char");
	return type;
}

static const struct type *convert_enum(struct dwarf_types *types, Dwarf_Die *die)
{
	struct type *type = type_tagged(&types->arena, TYPE_ENUM, dwarf_diename(die), size_of(die));
	cleanup_vec vec(struct enumerator) items = { 0 };

	if (!type->size || type->size > 8)
		return &type_void;
	type->is_signed = dwarf_type_of(types, die)->is_signed;
	die_each_child (child, die)
		if (dwarf_tag(child) == DW_TAG_enumerator)
			vec_push(&items, (struct enumerator){ dwarf_diename(child) ?: "?",
							      (int64_t)die_number(child, DW_AT_const_value, 0) });
	type->count = (uint32_t)items.count;
	type->enumerators = vec_keep(&types->arena, &items);
	return type;
}

/* False for a member without a fixed place: a static one, or a virtual base. */
static bool read_member(struct dwarf_types *types, Dwarf_Die *die, struct member *member)
{
	uint64_t offset = die_number(die, DW_AT_data_member_location, UINT64_MAX);
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_hasattr(die, DW_AT_declaration))
		return false;
	if (offset == UINT64_MAX && dwarf_attr(die, DW_AT_data_member_location, &attribute)) {
		if (dwarf_getlocation(&attribute, &operations, &count) || count != 1 ||
		    operations->atom != DW_OP_plus_uconst)
			return false;
		offset = operations->number;
	}
	*member = (struct member){
		.name = dwarf_diename(die),
		.type = dwarf_type_of(types, die),
		.bit_offset = (uint32_t)die_number(die, DW_AT_data_bit_offset, offset == UINT64_MAX ? 0 : offset * 8),
		.bit_size = (uint32_t)die_number(die, DW_AT_bit_size, 0),
	};
	/* The older way counts from the highest bit of the word that holds the field. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member->bit_offset += (uint32_t)(die_number(die, DW_AT_byte_size, member->type->size) * 8 -
						 die_number(die, DW_AT_bit_offset, 0) - member->bit_size);
	return true;
}

static struct members keep_members(struct dwarf_types *types, const member_vec *members)
{
	return (struct members){ vec_keep(&types->arena, members), members->count };
}

/* Loads what a member holds by value, and adds it to the measures of its owner. False if it has no end. */
static bool weigh_member(struct origin *owner, const struct member *member)
{
	const struct type *type = member->type;
	const struct origin *inner;

	owner->weight += sizeof(*member) + strlen(member->name ?: "") + strlen(type->name);
	while (type->kind == TYPE_ARRAY)
		type = type->target;
	for (uint32_t i = 0; type->kind == TYPE_ENUM && i < type->count && owner->weight <= WEIGHT_MAX; i++)
		owner->weight += 1 + strlen(type->enumerators[i].name);
	if (type_is_aggregate(type)) {
		inner = type->origin;
		if (inner->is_loading || owner->types->nesting == NESTING_MAX)
			return false;
		type_members(type);
		owner->weight += inner->weight;
		owner->height = MAX(owner->height, inner->height + 1);
	}
	return owner->weight <= WEIGHT_MAX && owner->height <= NESTING_MAX;
}

static void read_members(struct type *type, struct origin *origin)
{
	struct dwarf_types *types = origin->types;
	cleanup_vec member_vec members = { 0 };
	struct member member;

	die_each_child (child, &origin->die) {
		/* Which variant of a Rust enum is in use depends on its value. */
		if (dwarf_tag(child) == DW_TAG_variant_part && !members.count)
			vec_push(&members,
				 { "bytes", .type = type_array_of(&types->arena, type_integer(1, false), type->size) });
		if ((dwarf_tag(child) != DW_TAG_member && dwarf_tag(child) != DW_TAG_inheritance) ||
		    !read_member(types, child, &member))
			continue;
		types->is_corrupt |= !weigh_member(origin, &member);
		if (!can_go_on(types))
			return;
		/* Only a bit-field can be of a larger type than what holds it. */
		if (member.bit_size || member.type->size <= type->size)
			vec_push(&members, member);
	}
	type->members = keep_members(types, &members);
}

/* A base class becomes an anonymous member. */
static void load_members(struct type *type)
{
	struct origin *origin = type->origin;
	const struct type *original = type_at(origin->types, &origin->die);

	/* Typedefs and qualifiers make copies, which share one list. */
	if (original != type) {
		type->members = type_members(original);
		return;
	}
	begin_step(origin->types);
	origin->is_loading = true;
	origin->types->nesting++;
	read_members(type, origin);
	origin->types->nesting--;
	origin->is_loading = false;
}

static const struct type *convert_aggregate(struct dwarf_types *types, Dwarf_Die *die)
{
	enum type_kind kind = dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
	struct type *type = type_tagged(&types->arena, kind, dwarf_diename(die), size_of(die));

	type->load_members = load_members;
	type->origin =
		arena_memdup(&types->arena, &(struct origin){ .types = types, .die = *die }, sizeof(struct origin));
	return type;
}

static const struct type *convert_array(struct dwarf_types *types, Dwarf_Die *die)
{
	const struct type *type = dwarf_type_of(types, die);
	cleanup_vec u64_vec counts = { 0 };

	if (dwarf_hasattr(die, DW_AT_GNU_vector))
		return &type_void;
	die_each_child (child, die)
		if (dwarf_tag(child) == DW_TAG_subrange_type)
			vec_push(&counts,
				 die_number(child, DW_AT_count, die_number(child, DW_AT_upper_bound, UINT64_MAX) + 1));
	types->is_corrupt |= counts.count > CONVERSION_DEPTH_MAX;
	while (counts.count && can_go_on(types))
		type = type_array_of(&types->arena, type, (uint32_t)counts.items[--counts.count]);
	return type;
}

static bool is_result(Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	bool flag;

	return !dwarf_formflag(dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute), &flag) && flag;
}

bool dwarf_parameters(Dwarf_Die *function, die_vec *parameters)
{
	bool is_variadic = false;

	die_each_child (child, function) {
		int tag = dwarf_tag(child);

		is_variadic |= tag == DW_TAG_unspecified_parameters;
		if (tag == DW_TAG_GNU_formal_parameter_pack && dwarf_tag(function) != tag)
			dwarf_parameters(child, parameters);
		/* GCC describes a destructor with a parameter that none of its instances takes. */
		if (tag == DW_TAG_formal_parameter && !text_equal(dwarf_diename(child), "__in_chrg") &&
		    !is_result(child) && parameters->count <= PARAMETERS_MAX)
			vec_push(parameters, *child);
	}
	return is_variadic;
}

/* Go lists its results among the parameters. Several become a struct. */
static const struct type *result_of(struct dwarf_types *types, Dwarf_Die *function)
{
	cleanup_vec member_vec results = { 0 };
	struct type *tuple;
	uint64_t size = 0;

	die_each_child (child, function) {
		const char *name = dwarf_diename(child);

		if (dwarf_tag(child) != DW_TAG_formal_parameter || !is_result(child) || size > UINT16_MAX)
			continue;
		vec_push(&results,
			 { name ? name + (*name == '~') : "?", dwarf_type_of(types, child), .bit_offset = size * 8 });
		size += ROUND_UP((uint64_t)MAX(vec_last(&results)->type->size, 1), 8);
		type_members(vec_last(&results)->type);
	}
	if (results.count < 2)
		return results.count ? results.items[0].type : dwarf_type_of(types, function);
	tuple = type_tagged(&types->arena, TYPE_STRUCT, NULL, MIN(size, UINT32_MAX));
	tuple->members = keep_members(types, &results);
	return tuple;
}

static const struct type *convert_function(struct dwarf_types *types, Dwarf_Die *function)
{
	cleanup_vec member_vec parameters = { 0 };
	cleanup_vec die_vec dies = { 0 };
	bool is_variadic = dwarf_parameters(function, &dies);

	vec_each (die, &dies)
		vec_push(&parameters, { dwarf_diename(die), .type = dwarf_type_of(types, die) });
	types->is_corrupt |= parameters.count > PARAMETERS_MAX;
	if (!can_go_on(types))
		return &type_void;
	return type_function(&types->arena,
			     dwarf_tag(function) == DW_TAG_subprogram ? result_of(types, function)
								      : dwarf_type_of(types, function),
			     keep_members(types, &parameters), is_variadic);
}

const struct type *dwarf_variable_type(struct dwarf_types *types, Dwarf_Die *variable)
{
	const struct type *type;

	begin_step(types);
	type = dwarf_type_of(types, variable);
	return types->is_corrupt ? NULL : type;
}

const struct type *dwarf_function_type(struct dwarf_types *types, Dwarf_Die *function)
{
	const struct type *type;

	begin_step(types);
	type = convert_function(types, function);
	/* Where arguments travel depends on the members of structs, so damage to those must show now. */
	for (size_t i = 0; i < type->members.count; i++)
		type_members(type->members.items[i].type);
	if (type->target)
		type_members(type->target);
	return types->is_corrupt ? NULL : type;
}

static const struct type *convert(struct dwarf_types *types, Dwarf_Die *die)
{
	struct arena *arena = &types->arena;

	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		return convert_number(types, die);
	case DW_TAG_enumeration_type:
		return convert_enum(types, die);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return convert_aggregate(types, die);
	case DW_TAG_array_type:
		return convert_array(types, die);
	case DW_TAG_subroutine_type:
		return convert_function(types, die);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return type_pointer_to(arena, dwarf_type_of(types, die));
	case DW_TAG_unspecified_type:
		return text_equal(dwarf_diename(die), "decltype(nullptr)") ? type_pointer_to(arena, &type_void)
									   : &type_void;
	case DW_TAG_ptr_to_member_type:
		return dwarf_type_of(types, die)->kind == TYPE_FUNCTION ? type_array_of(arena, &type_register, 2)
									: type_integer(sizeof(long), true);
	case DW_TAG_typedef:
		return type_alias(arena, dwarf_type_of(types, die), dwarf_diename(die) ?: "?");
	case DW_TAG_const_type:
		return type_qualified(arena, dwarf_type_of(types, die), "const");
	case DW_TAG_volatile_type:
		return type_qualified(arena, dwarf_type_of(types, die), "volatile");
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return dwarf_type_of(types, die);
	default:
		return &type_void;
	}
}

static const struct type *type_at(struct dwarf_types *types, Dwarf_Die *die)
{
	/* Not the offset, which an entry in a supplementary file can share. */
	uint64_t key = (uintptr_t)die->addr;
	const struct type *type = table_get(&types->converted, key);

	if (type || types->depth == CONVERSION_DEPTH_MAX || !can_go_on(types))
		return type ?: &type_void;
	/* Members load later, so only broken DWARF comes back to a type that is being converted. */
	table_put(&types->converted, key, (void *)&type_void);
	types->depth++;
	type = convert(types, die);
	types->depth--;
	if (strnlen(type->name, SPELLING_MAX) == SPELLING_MAX)
		type = type_alias(&types->arena, type, "?");
	table_put(&types->converted, key, (void *)type);
	return type;
}

void dwarf_types_free(struct dwarf_types *types)
{
	table_free(&types->converted);
	arena_free(&types->arena);
}
