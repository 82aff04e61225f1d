#include "investigate/aiming.h"

/* Once a reason is found, or suspects are few, there are breakpoints to spare for their comparisons. */
#define FEW_SUSPECTS 2
#define LIKELY_WEIGHT 0.05

static bool compares_memory(struct catalog *catalog, uint64_t address)
{
	const struct symbol *part = address ? catalog_symbol(catalog, address) : NULL;
	const uint8_t *code = part ? catalog_code(catalog, part) : NULL;
	struct instruction instruction;
	struct computation made;

	if (!code || !instruction_decode(code + (address - part->start), part->start + part->size - address, address,
					 &instruction))
		return false;
	made = arch.computation(code + (address - part->start), instruction.size);
	return made.left.kind == OPERAND_MEMORY || made.right.kind == OPERAND_MEMORY ||
	       made.target.kind != OPERAND_OTHER;
}

struct error *aim_at_cause(struct tracer *tracer, struct hook_set *set, struct catalog *catalog,
			   const struct cause *cause, bool *has_moved)
{
	const struct hunt *hunt = &cause->hunt;
	cleanup_vec suspect_vec suspects = { 0 };
	cleanup_free double *weights = NULL;
	struct aim aim = { .function = hunt->function->start };
	size_t likely = 0;
	struct error *error = NULL;

	suspects_of(catalog, hunt->function, hunt->result, &suspects);
	weights = xcalloc(suspects.count + 1, sizeof(*weights));
	hunt_weigh(hunt, &suspects, weights);
	for (size_t i = 0; i < suspects.count; i++) {
		vec_push(&aim.suspects, { suspects.items[i].address, suspects.items[i].holds, weights[i] });
		likely += weights[i] > LIKELY_WEIGHT;
	}
	/* The registers at a jump mostly still hold what was compared. */
	for (size_t i = 0; likely <= FEW_SUSPECTS && i < suspects.count; i++)
		if (weights[i] > LIKELY_WEIGHT && compares_memory(catalog, suspects.items[i].comparison))
			vec_push(&aim.gauges, suspects.items[i].comparison);
	aim.wants_values = hunt->found.count && !hunt_is_open(hunt);
	if (suspects.count)
		error = tracer_aim(tracer, set, &aim, has_moved);
	vec_free(&aim.suspects);
	vec_free(&aim.gauges);
	return error;
}
