/* Reads the entries of DWARF, which may be damaged. A walk that is checked with die_walk_step() always ends. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

/* Declares `child`, each child of an entry in turn. */
#define die_each_child(child, parent)                                                                                  \
	for (Dwarf_Die child##_die, *child = dwarf_child(parent, &child##_die) ? NULL : &child##_die; child;           \
	     child = dwarf_siblingof(child, child) ? NULL : child)

#define DIE_DEPTH_MAX 256

/* A walk over a tree of entries. A zeroed one is at the start. */
struct die_walk {
	const char *furthest;
	bool is_lost; /* a damaged tree is too deep, or has led back to entries that were visited */
};

/* Call it for each entry. False once the walk is lost, and then it must end. */
static inline bool die_walk_step(struct die_walk *walk, const Dwarf_Die *die, unsigned int depth)
{
	walk->is_lost |= depth > DIE_DEPTH_MAX || (walk->furthest && (const char *)die->addr <= walk->furthest);
	walk->furthest = die->addr;
	return !walk->is_lost;
}

/* These also look in an entry's abstract origin and specification. */
static inline uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t fallback)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? fallback : number;
}

static inline bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target);
}

/* Goes from a stand-in for a type to the type, if that is in a unit of its own. */
static inline void die_complete(Dwarf_Die *type)
{
	Dwarf_Die whole;

	if (die_reference(type, DW_AT_signature, &whole))
		*type = whole;
}
