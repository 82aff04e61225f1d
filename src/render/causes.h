/* The answers of `lbrtrace why`, live or from a recording. */
#pragma once

#include "analyze/cause/casebook.h"
#include "render/event/printer.h"

/* Prints the causes on the summary. `*casebook`, if wanted, is valid until the sink is closed. */
struct findings_sink causes_sink(struct printer *printer, struct casebook **casebook);
