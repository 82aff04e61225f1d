/* -o and --format, which every verb has, and how to fit its output to a terminal. */
#pragma once

#include "base/output.h"
#include "cli/options.h"
#include "render/style.h"

enum output_format {
	OUTPUT_TEXT,
	OUTPUT_JSON,
};

struct output_choice {
	const char *path;
	enum output_format format;
};

/* For a group whose target is a struct output_choice. */
extern const struct option_spec output_options[];

/* On a terminal, breaks the lines of text that have not been flushed between words. */
void output_wrap(struct output *output, enum output_format format, size_t indent);
/* Colour and width if it is a terminal. */
struct style output_style(const struct output *output);
/* Writes what there is, also before `error`, which it gives back. A failure with nothing to show leaves -o alone. */
must_check struct error *output_conclude(struct output *output, struct error *error);
