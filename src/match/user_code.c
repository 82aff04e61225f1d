#include "match/user_code.h"

#include "arch/arch.h"
#include "base/text.h"
#include "host/provider.h"
#include "host/user/objects.h"

#define TAIL_FUNCTIONS_MAX 12

struct return_search {
	struct host *host;
	const struct symbol *functions[TAIL_FUNCTIONS_MAX];
	size_t count;
	u64_vec *returns;
	bool is_go; /* whose code jumps through a register only for a switch, and never runs off its end */
};

/* Static functions can share a name, and then it proves nothing. */
static const struct symbol *cold_part_by_name(struct host *host, const struct symbol *symbol)
{
	struct symbol_list functions = user_functions(host, user_object_at(host, symbol->start));
	const struct symbol *cold = NULL;

	for (const struct symbol *other = functions.items; other < functions.items + functions.count; other++) {
		if (*other->name != *symbol->name)
			continue;
		if (other->start != symbol->start && text_equal(other->name, symbol->name))
			return NULL;
		cold = symbol_is_cold_part_of(other, symbol) ? other : cold;
	}
	return cold;
}

static bool jumps_indirectly(const struct function *function)
{
	vec_each (instruction, &function->instructions)
		if (instruction->flow == FLOW_IND_JMP)
			return true;
	return false;
}

struct error *user_function_decode(struct host *host, const struct symbol *symbol, struct function *function)
{
	/* The catalog takes code only for a symbol that it has. */
	struct error *error = function_decode(host_catalog(host),
					      catalog_symbol(host_catalog(host), symbol->start) ?: symbol, function);
	const struct symbol *cold = !error && jumps_indirectly(function) ? cold_part_by_name(host, symbol) : NULL;

	return cold ? function_add_cold_part(host_catalog(host), function, cold->start) : error;
}

/* A tail jump has taken the frame down first. In a stripped file, a switch may lead to a cold part without a name. */
static bool is_switch(struct host *host, uint64_t location)
{
	struct frame_rule rule;

	return !user_object_is_stripped(host, user_object_at(host, location)) &&
	       user_frame_rule(host, location, &rule) && (rule.based_on_fp || rule.base_offset > (int)sizeof(uint64_t));
}

static bool reach(struct return_search *search, uint64_t location)
{
	const struct symbol *symbol = catalog_symbol(host_catalog(search->host), location);

	for (size_t i = 0; symbol && i < search->count; i++)
		if (search->functions[i]->start == symbol->start)
			return true;
	if (!symbol || search->count == TAIL_FUNCTIONS_MAX)
		return false;
	search->functions[search->count++] = symbol;
	return true;
}

static bool add_return(struct return_search *search, const struct function *function, const struct instruction *ret)
{
	/* A cold part is seen twice if it was also reached under another of its function's names. */
	vec_each (known, search->returns)
		if (*known == ret->address)
			return true;
	vec_push(search->returns, ret->address);
	return arch.uprobe_can_step(function_bytes(function, ret), ret->size);
}

/* False if it is not known where the instruction leads. */
static bool follow(struct return_search *search, const struct function *function, const struct instruction *instruction)
{
	enum flow flow = instruction->flow;
	uint64_t next = instruction_end(instruction);
	bool falls_through = flow == FLOW_PLAIN || flow == FLOW_FAR || flow == FLOW_JCC;

	if (falls_through && !search->is_go && !function_part_at(function, next) && !reach(search, next))
		return false;
	if (flow == FLOW_JCC || flow == FLOW_REL_JMP)
		return function_part_at(function, instruction->target) || reach(search, instruction->target);
	if (flow == FLOW_RETURN)
		return add_return(search, function, instruction);
	return flow != FLOW_IND_JMP || search->is_go || is_switch(search->host, instruction->address);
}

/* Code that seems unreachable counts too: an exception's handler looks so. */
static bool search_function(struct return_search *search, const struct symbol *symbol)
{
	cleanup(function_free) struct function function = { 0 };
	struct error *error = user_function_decode(search->host, symbol, &function);
	bool is_known = !error;

	error_free(error);
	vec_each (instruction, &function.instructions)
		is_known = is_known && follow(search, &function, instruction);
	return is_known;
}

size_t user_function_returns(struct host *host, uint64_t start, bool is_go, u64_vec *returns)
{
	struct return_search search = { .host = host, .returns = returns, .is_go = is_go };
	bool is_known = reach(&search, start);

	for (size_t i = 0; is_known && i < search.count; i++)
		is_known = search_function(&search, search.functions[i]);
	return is_known ? search.count : 0;
}
