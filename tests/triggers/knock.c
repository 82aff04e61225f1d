/*
 * knock [-t] [-n COUNT] [-p PAUSE_MS] [-s SOURCE] [-h TTL] [-l LENGTH] [-f] ADDRESS PORT: sends datagrams, or with -t
 * SYNs. With -f they may be fragmented.
 * knock -w ADDRESS PORT...: holds those ports for UDP and TCP in the background, and prints its id. It reads and
 * accepts nothing, and the queues of an odd port are as short as they can be.
 */
#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct packets {
	bool is_tcp, may_fragment;
	int count, pause_ms, hops, length;
	const char *source;
};

static int number(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

static struct sockaddr_in address_of(const char *text, int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = inet_addr(text) };
}

static int hold_ports(const char *host, char **ports)
{
	pid_t holder;

	for (; *ports; ports++) {
		struct sockaddr_in address = address_of(host, number(*ports));
		int datagrams = socket(AF_INET, SOCK_DGRAM, 0), stream = socket(AF_INET, SOCK_STREAM, 0);
		int room = number(*ports) % 2 ? 0 : 1 << 20;

		if (setsockopt(datagrams, SOL_SOCKET, SO_RCVBUF, &room, sizeof(room)) ||
		    bind(datagrams, (void *)&address, sizeof(address)) ||
		    bind(stream, (void *)&address, sizeof(address)) || listen(stream, room))
			return 1;
	}
	holder = fork();
	if (holder)
		return holder < 0 || printf("%d\n", holder) < 0;
	close(STDOUT_FILENO);
	return pause();
}

/* Errors are what the tests provoke, so they are passed over. */
static void send_one(const struct packets *packets, struct sockaddr_in to)
{
	static const char payload[8192];
	int fd = socket(AF_INET, (packets->is_tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK, 0);
	int discovery = packets->may_fragment ? IP_PMTUDISC_DONT : IP_PMTUDISC_PROBE;
	struct sockaddr_in from = address_of(packets->source, 0);

	setsockopt(fd, IPPROTO_IP, IP_TTL, &packets->hops, sizeof(packets->hops));
	setsockopt(fd, IPPROTO_IP, IP_MTU_DISCOVER, &discovery, sizeof(discovery));
	if (!bind(fd, (void *)&from, sizeof(from)) && !connect(fd, (void *)&to, sizeof(to)) && !packets->is_tcp)
		send(fd, payload, packets->length, 0);
	if (packets->pause_ms)
		usleep(1000 * packets->pause_ms);
	close(fd);
}

int main(int argc, char **argv)
{
	struct packets packets = { .count = 1, .pause_ms = 200, .hops = 64, .length = 20, .source = "0.0.0.0" };

	for (int option; (option = getopt(argc, argv, "wtfn:p:s:h:l:")) > 0;) {
		if (option == 'w')
			return hold_ports(argv[optind], argv + optind + 1);
		packets.is_tcp |= option == 't';
		packets.may_fragment |= option == 'f';
		packets.count = option == 'n' ? number(optarg) : packets.count;
		packets.pause_ms = option == 'p' ? number(optarg) : packets.pause_ms;
		packets.hops = option == 'h' ? number(optarg) : packets.hops;
		packets.length = option == 'l' ? number(optarg) : packets.length;
		packets.source = option == 's' ? optarg : packets.source;
	}
	for (int i = 0; optind + 2 == argc && i < packets.count; i++)
		send_one(&packets, address_of(argv[optind], number(argv[optind + 1])));
	return optind + 2 != argc;
}
