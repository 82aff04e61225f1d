#include "analyze/path/call_chain.h"

#include "analyze/path/entry.h"
#include "analyze/path/site.h"

void sample_call_chain(struct catalog *catalog, const struct sample_record *sample, u64_vec *locations)
{
	const struct perf_branch_entry *entries = sample_entries(sample);
	uint64_t here = sample_locate(sample, sample->entry_count ? entries->to : sample->ip);
	const struct symbol *function = catalog_symbol(catalog, here);
	size_t returns = 0;

	locations->count = 0;
	vec_push(locations, here);
	for (size_t i = 0; i < sample->entry_count; i++) {
		struct site from = site_at(catalog, sample_locate(sample, entries[i].from));
		uint64_t to = sample_locate(sample, entries[i].to);
		enum branch_kind kind = branch_kind_of_type(entries[i].type);
		bool is_call;

		if (entries[i].spec == PERF_BR_SPEC_WRONG_PATH)
			continue;
		if (kind == BRANCH_UNKNOWN)
			kind = branch_kind_in_code(catalog, from.address, to);
		/* Past an interrupt, unknown code or a missing branch, any caller would be a guess. */
		if (kind >= BRANCH_FAR || !same_function(function, catalog_symbol(catalog, to)))
			return;
		function = from.symbol;
		is_call = branch_kind_is_call(kind);
		/* A retpoline's own call and return are a jump. */
		if (from.role == CODE_INDIRECT_THUNK || (from.role == CODE_RETURN_THUNK && is_call))
			continue;
		if (kind == BRANCH_RETURN)
			returns++;
		else if (is_call && returns)
			returns--;
		else if (is_call)
			vec_push(locations, from.address);
	}
}
