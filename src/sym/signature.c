#include "sym/signature.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "base/text.h"
#include "sym/demangle.h"
#include "sym/die.h"
#include "sym/location.h"

#define DESCENT_MAX 16
/* A limit for damaged files. */
#define MEMBERS_MAX 65536
/* Older headers lack these. */
#define LANGUAGE_CPP_17 0x2a
#define LANGUAGE_C_17 0x2c

struct search {
	uint64_t start, end;
	Dwarf_Die function;
	struct die_walk walk;
};

static bool is_c_family(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11 ||
	       language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       (language >= LANGUAGE_CPP_17 && language <= LANGUAGE_C_17);
}

static bool is_class(int tag)
{
	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_namespace || is_class(tag);
}

/* dwarf_getfuncs() would recurse as deep as the file says. */
static bool find_function(struct search *search, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Addr base, start;

	die_each_child (child, parent) {
		int tag = dwarf_tag(child);

		if (!die_walk_step(&search->walk, child, depth))
			return false;
		/* The first range of a function holds its entry; the others are its cold parts. */
		if (tag == DW_TAG_subprogram && dwarf_ranges(child, 0, &base, &start, &search->end) > 0 &&
		    start == search->start) {
			search->function = *child;
			return true;
		}
		if (may_hold_functions(tag) && find_function(search, child, depth + 1))
			return true;
		if (search->walk.is_lost)
			return false;
	}
	return false;
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
	Dwarf_Die origin;

	for (int i = 0; i < DESCENT_MAX && die_reference(&die, DW_AT_abstract_origin, &origin); i++)
		die = origin;
	return die;
}

static bool peeled_type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
	if (!die_reference(owner, DW_AT_type, type) || dwarf_peel_type(type, type))
		return false;
	die_complete(type);
	return true;
}

/* Whether it is a constructor whose only parameter besides `this` is a reference to its class. */
static bool copies_or_moves(Dwarf_Die *method, const char *class_name)
{
	const char *name = dwarf_diename(method);
	cleanup_vec die_vec parameters = { 0 };
	Dwarf_Die reference, type;

	if (!name || !class_name || strlen(name) != strcspn(class_name, "<") || !starts_with(class_name, name))
		return false;
	dwarf_parameters(method, &parameters);
	return parameters.count == 2 && peeled_type_of(&parameters.items[1], &reference) &&
	       (dwarf_tag(&reference) == DW_TAG_reference_type ||
		dwarf_tag(&reference) == DW_TAG_rvalue_reference_type) &&
	       peeled_type_of(&reference, &type) && text_equal(dwarf_diename(&type), class_name);
}

static bool is_written_by_user(Dwarf_Die *method)
{
	return !dwarf_hasattr(method, DW_AT_artificial) && !dwarf_hasattr(method, DW_AT_deleted) &&
	       die_number(method, DW_AT_defaulted, DW_DEFAULTED_no) != DW_DEFAULTED_in_class;
}

/* The rule of the C++ ABI, for a value of the type of `owner`. Only clang writes down the outcome. */
static bool travels_by_reference(Dwarf_Die *owner, unsigned int depth, size_t *visited)
{
	size_t copiers = 0, deleted = 0;
	Dwarf_Die type;

	if (!peeled_type_of(owner, &type) || depth == DESCENT_MAX || ++*visited > MEMBERS_MAX)
		return false;
	if (dwarf_tag(&type) == DW_TAG_array_type)
		return travels_by_reference(&type, depth + 1, visited);
	if (!is_class(dwarf_tag(&type)))
		return false;
	if (dwarf_hasattr(&type, DW_AT_calling_convention))
		return die_number(&type, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference;
	die_each_child (child, &type) {
		int tag = dwarf_tag(child);
		bool copies = tag == DW_TAG_subprogram && copies_or_moves(child, dwarf_diename(&type));
		bool destroys = tag == DW_TAG_subprogram && starts_with(dwarf_diename(child) ?: "", "~");
		bool is_part =
			tag == DW_TAG_inheritance || (tag == DW_TAG_member && !dwarf_hasattr(child, DW_AT_declaration));

		if (die_number(child, DW_AT_virtuality, 0) || ((copies || destroys) && is_written_by_user(child)) ||
		    (is_part && travels_by_reference(child, depth + 1, visited)))
			return true;
		copiers += copies;
		deleted += copies && dwarf_hasattr(child, DW_AT_deleted);
	}
	return copiers && deleted == copiers;
}

/* GCC's -g1 names functions but no types, which would make each look like void f(void). */
static bool describes_types(Dwarf_Die *root, Dwarf_Die *function, const struct type *prototype)
{
	if (prototype->members.count || prototype->target != &type_void || dwarf_hasattr(function, DW_AT_prototyped))
		return true;
	die_each_child (child, root)
		if (dwarf_tag(child) == DW_TAG_base_type)
			return true;
	return false;
}

static uint8_t frame_base_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &operations, &count) || count != 1)
		return FRAME_BASE;
	if (operations->atom >= DW_OP_reg0 && operations->atom < DW_OP_reg0 + CPU_REGISTER_COUNT)
		return arch.dwarf.registers[operations->atom - DW_OP_reg0];
	return operations->atom == DW_OP_call_frame_cfa ? CPU_NO_REGISTER : FRAME_BASE;
}

/* Clang leaves out some that are unused. The mangled name has them all, but for `this`. */
static bool lacks_a_parameter(Dwarf_Die *function, const die_vec *declared)
{
	Dwarf_Attribute attribute;
	const char *symbol = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	size_t count = 0;

	vec_each (parameter, declared)
		count += !dwarf_hasattr_integrate(parameter, DW_AT_artificial);
	return symbol && mangled_parameter_count(symbol) > count;
}

/* An instance may list its parameters in any order, or not at all. */
static void describe_parameters(struct dwarf_types *types, struct search *search, Dwarf_Die *declaration,
				struct signature *signature)
{
	cleanup_vec die_vec declared = { 0 };
	cleanup_vec die_vec compiled = { 0 };
	struct described_parameter *parameters;
	size_t visited = 0;

	dwarf_parameters(declaration, &declared);
	dwarf_parameters(&search->function, &compiled);
	signature->parameters = parameters = arena_alloc(&types->arena, declared.count * sizeof(*parameters));
	for (size_t i = 0; i < MIN(declared.count, signature->prototype->members.count); i++) {
		const void *identity = origin_of(declared.items[i]).addr;

		parameters[i].is_by_reference = travels_by_reference(&declared.items[i], 0, &visited);
		vec_each (instance, &compiled)
			if (!parameters[i].count && origin_of(*instance).addr == identity)
				location_read(instance, search->start, search->end,
					      signature->prototype->members.items[i].type->size, &types->arena,
					      &parameters[i]);
		/* Only some instances of a constructor take the table of virtual bases. */
		if (text_equal(dwarf_diename(&declared.items[i]), "__vtt_parm"))
			signature->convention = CONVENTION_UNKNOWN;
	}
	if (signature->is_from_llvm && lacks_a_parameter(declaration, &declared))
		signature->convention = CONVENTION_UNKNOWN;
	signature->returns_by_reference = travels_by_reference(declaration, 0, &visited);
}

struct signature signature_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address)
{
	struct search search = { .start = address };
	struct signature signature = { 0 };
	Dwarf_Die declaration, home;
	Dwarf_Attribute producer;
	bool is_go;

	if (!find_function(&search, root, 0))
		return (struct signature){ .lack = "its debug symbols do not describe it" };
	is_go = dwarf_srclang(root) == DW_LANG_Go;
	/* Go leaves the results out of an abstract function. */
	declaration = is_go ? search.function : origin_of(search.function);
	if (!dwarf_diecu(&declaration, &home, NULL, NULL) || dwarf_srclang(&home) < 0)
		home = *root;
	signature.prototype = dwarf_function_type(types, &declaration);
	if (!signature.prototype)
		return (struct signature){
			.lack = "the types in its debug symbols are damaged, or in a file that is missing"
		};
	if (!is_go && !describes_types(&home, &declaration, signature.prototype))
		return (struct signature){ .lack = "its debug symbols have lines but no types; compile it with -g" };
	signature.is_c_family = is_c_family(dwarf_srclang(&home));
	if (signature.is_c_family &&
	    die_number(&search.function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal)
		signature.convention = CONVENTION_C;
	else if (is_go)
		signature.convention = CONVENTION_GO;
	signature.is_from_llvm = strstr(dwarf_formstring(dwarf_attr(root, DW_AT_producer, &producer)) ?: "", "clang");
	signature.frame_base = frame_base_of(&search.function);
	describe_parameters(types, &search, &declaration, &signature);
	return signature;
}
