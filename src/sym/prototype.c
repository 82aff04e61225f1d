#include "sym/prototype.h"

#include <dwarf.h>

#include "base/text.h"
#include "sym/die.h"

#define NESTING_MAX 16
/* A limit for damaged files. */
#define MEMBERS_MAX 65536

struct search {
	uint64_t address;
	Dwarf_Die function;
	struct die_walk walk;
};

static bool is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}

static bool is_cpp(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Its types are in a .dwo file, which libdw would open unchecked. */
static bool is_skeleton(Dwarf_Die *root)
{
	uint8_t type;

	return dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) || type == DW_UT_skeleton;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type;
}

/* dwarf_getfuncs() would recurse as deep as the file says. */
static bool find_function(struct search *search, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Addr base, start, end;

	die_each_child (child, parent) {
		int tag = dwarf_tag(child);

		if (!die_walk_step(&search->walk, child, depth))
			return false;
		/* The first range of a function holds its entry; the others are its cold parts. */
		if (tag == DW_TAG_subprogram && dwarf_ranges(child, 0, &base, &start, &end) > 0 &&
		    start == search->address) {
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

/* Whether C++ passes this value as C would. A class that copies or destroys itself travels by hidden reference. */
static bool is_passed_as_in_c(Dwarf_Die *owner, unsigned int depth, size_t *visited)
{
	Dwarf_Die type;
	int tag;

	if (!die_reference(owner, DW_AT_type, &type) || dwarf_peel_type(&type, &type))
		return true;
	tag = dwarf_tag(&type);
	if (depth == NESTING_MAX || ++*visited > MEMBERS_MAX || tag == DW_TAG_ptr_to_member_type)
		return false;
	if (tag == DW_TAG_array_type)
		return is_passed_as_in_c(&type, depth + 1, visited);
	if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type && tag != DW_TAG_union_type)
		return true;
	if (dwarf_hasattr(&type, DW_AT_declaration))
		return false;
	if (dwarf_hasattr(&type, DW_AT_calling_convention))
		return die_number(&type, DW_AT_calling_convention, 0) == DW_CC_pass_by_value;
	die_each_child (child, &type) {
		tag = dwarf_tag(child);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inheritance ||
		    (tag == DW_TAG_member && !is_passed_as_in_c(child, depth + 1, visited)))
			return false;
	}
	return true;
}

static bool is_called_as_in_c(Dwarf_Die *function)
{
	size_t visited = 0;

	die_each_child (child, function) {
		if (dwarf_tag(child) == DW_TAG_GNU_formal_parameter_pack && dwarf_tag(function) == DW_TAG_subprogram &&
		    !is_called_as_in_c(child))
			return false;
		/* Only some instances of a constructor take the table of virtual bases. */
		if (dwarf_tag(child) == DW_TAG_formal_parameter &&
		    (!is_passed_as_in_c(child, 0, &visited) || text_equal(dwarf_diename(child), "__vtt_parm")))
			return false;
	}
	return is_passed_as_in_c(function, 0, &visited);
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

const struct type *prototype_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address)
{
	struct search search = { .address = address };
	Dwarf_Die *function = &search.function, origin, home;
	const struct type *prototype;
	int language;

	if (is_skeleton(root) || !find_function(&search, root, 0) ||
	    die_number(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return NULL;
	/* An instance may list its parameters in any order, or not at all. */
	for (int i = 0; i < NESTING_MAX && die_reference(function, DW_AT_abstract_origin, &origin); i++)
		*function = origin;
	if (!dwarf_diecu(function, &home, NULL, NULL) || dwarf_srclang(&home) < 0)
		home = *root;
	language = dwarf_srclang(&home);
	if (!is_c(language) && !(is_cpp(language) && is_called_as_in_c(function)))
		return NULL;
	prototype = dwarf_function_type(types, function);
	return prototype && describes_types(&home, function, prototype) ? prototype : NULL;
}
