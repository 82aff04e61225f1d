/* One failure as a program met it, kept beyond its event: a call's result, a netlink refusal or an io_uring result. */
#pragma once

#include "event/event.h"
#include "event/milestone.h"

struct failure {
	enum probe_role role;
	const struct probe *probe;
	struct call_record call;
	uint8_t *payload;
	int code;      /* the errno, or 0 for a result that the user has asked about */
	char *message; /* the kernel's own words, or NULL */
};

/* The values of a ROLE_NETLINK_ACK probe, in their order. */
enum netlink_value {
	NETLINK_MESSAGE,
	NETLINK_TYPE,
	NETLINK_PROTOCOL,
};

/* It borrows the event's payload, and has no message yet. */
struct failure failure_view(const struct event *event, enum probe_role role);
/* Replaces `kept`, which is zeroed or in use, with a copy of its own. */
void failure_keep(struct failure *kept, const struct failure *failure);
void failure_free(struct failure *failure);
/* It has no path and no stack. */
struct event failure_event(const struct failure *failure);

/* Equal for failures of one kind of call, with one result, in programs of one name. */
uint64_t failure_kind(const struct failure *failure);
/* Equal only if the strings among the arguments are too. */
uint64_t failure_identity(const struct failure *failure);

/* These take a NULL field, or one of another sort, as empty: a file may lie about roles. */
const struct field *probe_field_named(const struct probe *probe, const char *name);
const struct field *probe_value(const struct probe *probe, size_t index);
uint64_t field_number(const struct field *field, const uint8_t *payload);
/* The caller frees it. */
char *field_text(const struct field *field, const uint8_t *payload);
