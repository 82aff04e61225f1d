/* The software engine's probes in user code. */
#pragma once

#include "live/attach.h"

/* Attaches those of every subject in a user object. One that the kernel refuses is dropped, with a notice. */
must_check struct error *user_sites_attach(struct hooks *hooks);
