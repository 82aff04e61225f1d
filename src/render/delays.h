/* The answers of `lbrtrace why --slower-than`, live or from a recording. */
#pragma once

#include "analyze/slow/ledger.h"
#include "render/event/printer.h"

/* Prints the delays on the summary. `*ledger`, if wanted, is valid until the sink is closed. */
struct findings_sink delays_sink(struct printer *printer, struct ledger **ledger);
