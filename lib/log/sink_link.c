#include "log/sink_link.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/clock.h"

enum {
	CONNECT_MS = 5000,
	TUNNEL_HANGUP_MS = 200,
	PEER_CLOSE_MS = 2000,
	ACKNOWLEDGE_POLL_MS = 5,
	TRIAL_MS = 500,
	/* After the peer has closed its side. A tunnel closes the other when more bytes fail. */
	LONG_TRIAL_MS = 2500,
	SLOW_BYTE_MS = 100,
	SLOW_BYTES = LONG_TRIAL_MS / SLOW_BYTE_MS + 1,
};

/* Returns 0 if one of the events, or a failure of the socket, came in time. */
static int await(const struct sink_link *link, short events, int timeout_ms)
{
	struct pollfd watched[] = { { link->fd, events }, { link->cancel_fd, POLLIN } };

	if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), timeout_ms)) <= 0)
		return ETIMEDOUT;
	return watched[1].revents ? ECANCELED : 0;
}

int sink_link_failure(const struct sink_link *link)
{
	int code = 0;

	getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	return code;
}

static bool is_loopback(const struct addrinfo *address)
{
	const struct sockaddr_in6 *six = (const void *)address->ai_addr;
	const struct sockaddr_in *four = (const void *)address->ai_addr;

	if (address->ai_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
	return ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/*
 * A tunnel accepts first, and closes when it finds that nothing listens behind it. Some netcats
 * only shut down their sending side, which looks the same (POLLRDHUP). So send a MSG_OOB byte: a
 * closed socket answers with RST, and an open one leaves it out of the stream.
 */
static bool hangs_up(const struct sink_link *link)
{
	if (await(link, POLLRDHUP, TUNNEL_HANGUP_MS) != 0)
		return false;
	return send(link->fd, "", 1, MSG_OOB | MSG_NOSIGNAL) < 0 ||
	       await(link, 0, TUNNEL_HANGUP_MS) == 0;
}

static int connect_to(struct sink_link *link, const struct addrinfo *address, int timeout_ms)
{
	link->fd = endpoint_socket(address);
	if (link->fd < 0 ||
	    (connect(link->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
		return errno;

	int code = await(link, POLLOUT, timeout_ms);

	if (!code)
		code = sink_link_failure(link);
	if (!code && is_loopback(address) && hangs_up(link))
		code = ECONNRESET;
	return code;
}

int sink_link_connect(struct sink_link *link, uint64_t deadline_ns)
{
	int best_code = 0;

	for (const struct addrinfo *at = link->addresses.first; at; at = at->ai_next) {
		int code = connect_to(link, at, MIN(CONNECT_MS, clock_ms_until(deadline_ns)));

		if (!code)
			return 0;
		sink_link_disconnect(link);
		if (!best_code || code == ECONNRESET || code == ECONNREFUSED)
			best_code = code;
		if (code == ECONNRESET || code == ECANCELED)
			break;
	}
	return best_code;
}

void sink_link_disconnect(struct sink_link *link)
{
	cleanup_close(&link->fd);
	*link = (struct sink_link){ link->addresses, -1, link->cancel_fd };
}

static bool is_half_closed(const struct sink_link *link)
{
	return poll(&(struct pollfd){ link->fd, POLLRDHUP }, 1, 0) > 0;
}

bool sink_link_is_on_trial(struct sink_link *link)
{
	if (!link->is_accepted && link->first_sent_ns) {
		bool is_doubted = !link->was_half_closed && is_half_closed(link);

		link->is_accepted = clock_now_ns() - link->first_sent_ns >=
				    (is_doubted ? LONG_TRIAL_MS : TRIAL_MS) * NS_PER_MS;
	}
	return !link->is_accepted;
}

bool sink_link_was_refused(const struct sink_link *link)
{
	char text[sizeof(ENDPOINT_REFUSAL)] = "";
	int waiting = 0;

	/* With nothing to read, recv would take the socket's error away. */
	return ioctl(link->fd, SIOCINQ, &waiting) == 0 && waiting &&
	       recv(link->fd, text, sizeof(text) - 1, MSG_PEEK) > 0 &&
	       strcmp(text, ENDPOINT_REFUSAL) == 0;
}

ssize_t sink_link_send(struct sink_link *link, const void *bytes, size_t size,
		       uint64_t bytes_to_end)
{
	if (sink_link_was_refused(link)) {
		errno = ECONNREFUSED;
		return -1;
	}
	if (!link->first_sent_ns) {
		link->was_half_closed = is_half_closed(link);
		link->first_sent_ns = clock_now_ns();
	}
	if (sink_link_is_on_trial(link)) {
		if (bytes_to_end <= SLOW_BYTES)
			await(link, 0, SLOW_BYTE_MS);
		size = MIN(size, bytes_to_end > SLOW_BYTES ? bytes_to_end - SLOW_BYTES : 1);
	}
	return write(link->fd, bytes, size);
}

uint64_t sink_link_in_flight(const struct sink_link *link)
{
	int size = 0;

	return ioctl(link->fd, SIOCOUTQ, &size) == 0 ? (uint64_t)size : UINT64_MAX;
}

int sink_link_finish(struct sink_link *link)
{
	struct pollfd cancel = { link->cancel_fd, POLLIN };

	if (shutdown(link->fd, SHUT_WR) != 0)
		return ECONNRESET;
	while (sink_link_in_flight(link)) {
		int code = sink_link_failure(link);

		if (code)
			return code;
		if (poll(&cancel, 1, ACKNOWLEDGE_POLL_MS) > 0)
			return ECANCELED;
	}
	/* A peer that has read everything closes in turn; one that has not resets the link. */
	await(link, 0, PEER_CLOSE_MS);
	return sink_link_was_refused(link) ? ECONNREFUSED : sink_link_failure(link);
}
