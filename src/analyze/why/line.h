/* Picks, among the lines that an instruction belongs to, the one that people would point at. */
#pragma once

#include "analyze/why/frame.h"

/* The place of an instruction, seen from the innermost function that is no stock check or header's helper. */
struct place place_of_statement(struct catalog *catalog, uint64_t address);
/* The same for a condition: of the instruction that acts on it, or of its comparison (0 if unseen). */
struct place place_of_condition(struct catalog *catalog, uint64_t address, uint64_t comparison);
/* The same for a step that acts on the flags. */
struct place place_of_step(struct catalog *catalog, const struct replayed_frame *frame, int32_t index);
/* If its line shows no condition, makes it that of the outermost helper inlined there that does. */
void place_step_into_condition(struct catalog *catalog, struct place *place);
/* Makes a line of an inlined function that of its call. */
void place_step_out(struct source_line *source);
/* `text` is a line of source, or NULL. */
bool reads_as_condition(const char *text);
bool reads_as_switch(const char *text);
bool reads_as_loop(const char *text);
/* How many `&&` and `|` join the parts of a condition. */
unsigned int count_joints(const char *text);
/* Whether two conditional jumps lead to the same place, and have the same position in the source. */
bool are_siblings(struct catalog *catalog, const struct instruction *first, const struct instruction *second);
/* Without debug symbols, each address is a line of its own. */
bool same_line(const struct place *a, const struct place *b);
/* Whether a step, at `place`, is part of code that checks more conditions than its line has. */
bool merges_conditions(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
		       const struct place *place);
/* In a BPF program, code without a line has that of the code before. It shows as more jumps than the line can have. */
bool has_borrowed_line(struct catalog *catalog, const struct place *place, uint64_t jump);
/* Whether an `if` between two steps was settled by patching the code, which leaves no conditional jump. */
bool has_patched_condition(struct catalog *catalog, const struct replayed_frame *frame, int32_t first, int32_t last);
