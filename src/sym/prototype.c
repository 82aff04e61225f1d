#include "sym/prototype.h"

#include <dwarf.h>

#include "base/text.h"

#define NESTING_MAX 16

struct search {
	uint64_t address;
	Dwarf_Die function;
	bool found;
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

/* The first range of a function holds its entry; the others are its cold parts. */
static int visit(Dwarf_Die *function, void *context)
{
	struct search *search = context;
	Dwarf_Addr base, start, end;

	if (dwarf_ranges(function, 0, &base, &start, &end) <= 0 || start != search->address)
		return DWARF_CB_OK;
	search->function = *function;
	search->found = true;
	return DWARF_CB_ABORT;
}

/* Whether C++ passes this value as C would. A class that copies or destroys itself travels by hidden reference. */
static bool is_passed_as_in_c(Dwarf_Die *owner, unsigned int depth)
{
	Dwarf_Die type;
	int tag;

	if (!die_reference(owner, DW_AT_type, &type) || dwarf_peel_type(&type, &type))
		return true;
	tag = dwarf_tag(&type);
	if (depth == NESTING_MAX || tag == DW_TAG_ptr_to_member_type)
		return false;
	if (tag == DW_TAG_array_type)
		return is_passed_as_in_c(&type, depth + 1);
	if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type && tag != DW_TAG_union_type)
		return true;
	if (dwarf_hasattr(&type, DW_AT_declaration))
		return false;
	if (dwarf_hasattr(&type, DW_AT_calling_convention))
		return die_number(&type, DW_AT_calling_convention, 0) == DW_CC_pass_by_value;
	die_each_child (child, &type) {
		tag = dwarf_tag(child);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inheritance ||
		    (tag == DW_TAG_member && !is_passed_as_in_c(child, depth + 1)))
			return false;
	}
	return true;
}

static bool is_called_as_in_c(Dwarf_Die *function)
{
	die_each_child (child, function) {
		if (dwarf_tag(child) == DW_TAG_GNU_formal_parameter_pack && dwarf_tag(function) == DW_TAG_subprogram &&
		    !is_called_as_in_c(child))
			return false;
		/* Only some instances of a constructor take the table of virtual bases. */
		if (dwarf_tag(child) == DW_TAG_formal_parameter &&
		    (!is_passed_as_in_c(child, 0) || text_equal(dwarf_diename(child), "__vtt_parm")))
			return false;
	}
	return is_passed_as_in_c(function, 0);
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

	dwarf_getfuncs(root, visit, &search, 0);
	if (!search.found || die_number(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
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
	return describes_types(&home, function, prototype) ? prototype : NULL;
}
