/*
 * The loop of `lbrtrace why` for calls that fail: watch for failures, ask the casebook what is still open, put probes
 * there, and run the command again or wait for the next such failure.
 */
#pragma once

#include "investigate/investigation.h"

/* Runs to the summary. `casebook` reads what goes to `sink`. */
must_check struct error *investigate_failures(struct investigation *investigation, const struct record_sink *sink,
					      const struct casebook *casebook);
