/* The answers of `lbrtrace why`, live or from a recording. */
#pragma once

#include "analyze/cause/casebook.h"
#include "render/event/printer.h"

/* Prints the causes on the summary. `*casebook`, if wanted, is valid until the sink is closed. */
struct findings_sink causes_sink(struct printer *printer, struct casebook **casebook);

/* For the other answers of `why`. The lines of a condition with its values and objects, and of the way to it. */
void answer_put_text(struct printer *printer, const struct why *why);
void answer_put_chain(struct buffer *out, const why_step_vec *steps);
/* Ends the answers: JSON with the summary, which counts `events` and the `runs` of a command, and text with `rest`. */
void answers_end(struct printer *printer, const struct summary *summary, uint64_t events, unsigned int runs,
		 struct buffer *rest);
/* A recording holds only the lines that were asked for, and `report` may want another view. */
void answer_learn_lines(struct catalog *catalog, const struct findings *findings);
