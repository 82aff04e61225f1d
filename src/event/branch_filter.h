/* The words of --branch-filter, which are perf's and name what to keep, and those that name what to drop. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "event/branch.h"

/* These append every word of --branch-filter, and of --branch-exclude. */
void branch_filter_vocabulary(string_vec *words);
void branch_exclusion_vocabulary(string_vec *words);

/* No word at all means every kind. Errors are usage errors. */
must_check struct error *branch_filter_parse(const string_vec *words, struct branch_filter *filter);

/* What the words of `lbr filter` and --branch-exclude leave. */
struct branch_selection {
	struct branch_filter filter;
	bool kernel, user; /* a branch belongs to the level of its target */
};

/* The words name what is not captured; no word at all leaves everything. Errors are usage errors. */
must_check struct error *branch_exclusion_parse(const string_vec *words, struct branch_selection *selection);
/* Appends the words that give `selection`. */
void branch_exclusion_words(const struct branch_selection *selection, string_vec *words);
/* Takes from `filter`, which is that of --branch-filter, what `left` lacks. */
must_check struct error *branch_filter_narrow(struct branch_filter *filter, struct branch_filter left);
/* "jcc, return" for a set of BRANCH_BIT(). */
void branch_kinds_put(struct buffer *out, uint32_t kinds);
/* "kernel branches: jcc, return" */
void branch_selection_put(struct buffer *out, const struct branch_selection *selection);
