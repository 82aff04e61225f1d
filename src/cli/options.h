/*
 * Parses, explains and completes command lines from the same tables. Words may have been pasted from a word processor
 * or a web page, so typographic dashes and quotes are taken for what was meant.
 */
#pragma once

#include "base/buffer.h"
#include "cli/invocation.h"

/* Each names the type of the field that it sets. */
enum option_kind {
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* const char * */
	OPTION_TEXTS,	 /* string_vec: one item each time it is given */
	OPTION_LIST,	 /* string_vec: a comma list, repeatable */
	OPTION_COUNT,	 /* uint64_t */
	OPTION_DURATION, /* uint64_t, in nanoseconds */
	OPTION_SIZE,	 /* uint64_t, in bytes */
	OPTION_CHOICE,	 /* an enum: the position of the word in `value`, which reads "a|b|c" */
	OPTION_CUSTOM,	 /* whatever `apply` takes */
};

struct option_spec {
	const char *name; /* without the dashes; NULL ends a table */
	char letter;
	enum option_kind kind;
	size_t offset;	   /* of the field in the group's target */
	const char *value; /* its name, which picks its completion too; NULL for none; "[=X]" makes it optional */
	const char *help;  /* at most 46 columns */
	/* If set, it gets the field, and the kind only says how the value may be typed. */
	struct error *(*apply)(void *field, const char *value, struct arena *arena);
};

struct option_group {
	const char *title; /* NULL continues the group before */
	const struct option_spec *specs;
	void *target;
};

struct syntax {
	const char *verb;
	const char *usage;    /* the lines after "Usage: " */
	const char *examples; /* whole lines */
	/* What fits the one screen of --help, as "name|name": a row each, and by name alone. NULL explains all. */
	const char *explained, *mentioned;
	size_t max_operands;
	bool (*is_operand)(const char *word); /* rather than more of the list before it; may be NULL */
	void (*complete_operand)(struct completion *completion, const string_vec *before); /* may be NULL */
	bool takes_command;
	const struct option_group *groups; /* ends with a zeroed one; options_parse() adds -v and the help */
};

/* Sets the fields of the groups and fills in the invocation. It answers --help and completion by itself. */
must_check struct error *options_parse(struct invocation *invocation, const struct syntax *syntax);
/* Prints to standard output: one screen, or every option. */
must_check struct error *options_help(const struct syntax *syntax, bool in_full);
/* Appends the items of a comma list, of which there must be one. */
must_check struct error *parse_list(const char *list, struct arena *arena, string_vec *items);
/* The position of `word` in "a|b|c", or -1. */
int choice_position(const char *choices, const char *word);
/* The same, or a usage error that lists them. */
must_check struct error *parse_choice(const char *choices, const char *word, int *position);

/* Without the carriage return that a script with CRLF lines leaves on its last word. */
const char *pasted_line_end(const char *text, struct arena *arena);
/* With ASCII for typographic dashes and spaces. Not for names and paths, which may hold those. */
const char *pasted_punctuation(const char *text, struct arena *arena);

/* By what the help calls the value, such as SYSCALL. */
void complete_value(struct completion *completion, const char *value, bool all_modules);
