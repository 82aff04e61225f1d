/* The answers of `lbrtrace why --filter-pkt`, live or from a recording. */
#pragma once

#include "analyze/journey/journal.h"
#include "render/event/printer.h"

/* Prints the journeys on the summary. `*journal`, if wanted, is valid until the sink is closed. */
struct findings_sink journeys_sink(struct printer *printer, struct journal **journal);
