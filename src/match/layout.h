/* Decides what of a call goes into its payload, and where. */
#pragma once

#include "base/table.h"
#include "match/arguments.h"
#include "match/match.h"

/* Sets the fields and payload of a function's target from its prototype, or to raw registers without one. */
void layout_function(struct matches *matches, struct match *match);
/* The same, where the arguments are not simply where the ABI has them. */
void layout_planned(struct matches *matches, struct match *match, const struct argument_plan *plan);
/* That of a function whose own is unknown. */
const struct type *raw_prototype(void);
/* For other kinds of target: a field for one parameter, whose value goes to that offset of the payload. */
void layout_parameter(struct matches *matches, struct match *match, struct members parameters, size_t index,
		      uint32_t offset);
/* The last step: makes room for the text of each string field. */
void layout_strings(struct matches *matches, struct match *match);
/* Appends a field, which moves the others. */
struct field *probe_add_field(struct arena *arena, struct probe *probe, struct field field);
/* The same, with room for `size` bytes that are captured. */
struct field *probe_add_capture(struct arena *arena, struct probe *probe, const char *name, uint32_t size);
/* The type that C spells so, in `library` (which may be NULL) or the kernel, or NULL. `cache` is keyed by hashes. */
const struct type *type_spelt(struct matches *matches, struct type_library *library, const char *name,
			      struct table *cache);
