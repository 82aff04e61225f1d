/* The loop of `lbrtrace why --slower-than`: time the calls, and probe the functions that lead to where slow ones wait.
 */
#pragma once

#include "analyze/slow/ledger.h"
#include "investigate/investigation.h"

/* Runs to the summary. `ledger` reads what goes to `sink`. */
must_check struct error *investigate_slowness(struct investigation *investigation, const struct record_sink *sink,
					      const struct ledger *ledger);
