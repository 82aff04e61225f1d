/* Puts the condition that decided a call into words, as text and as JSON. */
#pragma once

#include "analyze/why/why.h"
#include "render/style.h"

/* The note in words; NULL if there is none. */
const char *why_note_text(const struct why *why);
/* What the failed stock check means, valid until `scratch` changes; NULL if there is none. */
const char *why_meaning_text(const struct why *why, struct buffer *scratch);
/* One line: the label, the place and its source text. */
void why_put_step(struct buffer *out, const struct style *style, const char *label, const struct why_step *step);
/* Whole lines, to go under the event's. */
void why_put_text(struct buffer *out, const struct style *style, const struct why *why);
/* Members of the event's object: "why" and "about", or "why_unknown". */
void why_put_json(struct buffer *out, const struct why *why);
