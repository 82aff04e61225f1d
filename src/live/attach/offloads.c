#include "live/attach/offloads.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Returns 0 or an errno value. */
static int ask_ethtool(const char *interface, void *command)
{
	cleanup_close int channel = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_data = command };

	(void)snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	return channel < 0 || ioctl(channel, SIOCETHTOOL, &request) < 0 ? errno : 0;
}

/* Returns how many words the kernel has, or 0 if it does not say. */
static uint32_t read_requested(const char *interface, uint32_t *words)
{
	cleanup_free struct ethtool_gfeatures *command =
		xcalloc(1, sizeof(*command) + FEATURE_WORDS * sizeof(*command->features));

	*command = (struct ethtool_gfeatures){ .cmd = ETHTOOL_GFEATURES, .size = FEATURE_WORDS };
	if (ask_ethtool(interface, command) || command->size > FEATURE_WORDS)
		return 0;
	for (uint32_t i = 0; i < command->size; i++)
		words[i] = command->features[i].requested & command->features[i].available;
	return command->size;
}

static bool any_switched_off(const struct offloads *offloads)
{
	static const uint32_t none[FEATURE_WORDS];

	return memcmp(offloads->switched_off, none, sizeof(none)) != 0;
}

struct offloads offloads_before(const char *interface)
{
	struct offloads offloads = { 0 };

	(void)snprintf(offloads.interface, sizeof(offloads.interface), "%s", interface);
	read_requested(interface, offloads.switched_off);
	return offloads;
}

void offloads_after(struct offloads *offloads, const struct log *log)
{
	uint32_t now[FEATURE_WORDS] = { 0 }, count = read_requested(offloads->interface, now);

	for (uint32_t i = 0; i < FEATURE_WORDS; i++)
		offloads->switched_off[i] &= i < count ? ~now[i] : 0;
	if (any_switched_off(offloads))
		log_notice(log,
			   "XDP needs the receive offloads of %s off; lbrtrace switches them on again when it ends",
			   offloads->interface);
}

void offloads_restore(const struct offloads *offloads, const struct log *log)
{
	cleanup_free struct ethtool_sfeatures *command =
		xcalloc(1, sizeof(*command) + FEATURE_WORDS * sizeof(*command->features));
	uint32_t now[FEATURE_WORDS];
	int code;

	if (!any_switched_off(offloads))
		return;
	*command = (struct ethtool_sfeatures){ .cmd = ETHTOOL_SFEATURES,
					       .size = read_requested(offloads->interface, now) };
	for (uint32_t i = 0; i < command->size; i++)
		command->features[i].valid = command->features[i].requested = offloads->switched_off[i];
	code = ask_ethtool(offloads->interface, command);
	if (code && code != ENODEV)
		log_notice(log, "cannot switch the receive offloads of %s on again: %s; see ethtool -K",
			   offloads->interface, strerror(code));
}
