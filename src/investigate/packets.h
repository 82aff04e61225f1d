/* The loop of `lbrtrace why --filter-pkt`: follow the packets that match, and look deeper at each drop as more come. */
#pragma once

#include "analyze/journey/journal.h"
#include "investigate/investigation.h"

/* Runs to the summary. `journal` reads what goes to `sink`. With `wants_all`, every function is a step. */
must_check struct error *investigate_packets(struct investigation *investigation, const struct record_sink *sink,
					     const struct journal *journal);
