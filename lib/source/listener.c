#include "source/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/file.h"
#include "log/endpoint.h"

enum {
	MOST_IGNORED_NOTICES = 3,
	MOST_STEPS = 64, /* in one call, so that a flood of connections starves nobody */
};

struct listener {
	FILE *messages;
	int epoll_fd;
	ARRAY(int) sockets;
	ARRAY(struct connection) unidentified; /* oldest first */
	uint64_t ignored_count;
};

void connection_reset(struct connection *connection)
{
	const struct linger reset = { .l_onoff = 1 };

	setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	close(take_fd(&connection->fd));
}

static struct error *watch(struct listener *listener, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	if (epoll_ctl(listener->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
		return error_system(errno, "cannot wait for recorders");
	return NULL;
}

static bool is_repeat(const struct addrinfo *address, const struct addrinfo *first)
{
	for (; first != address; first = first->ai_next)
		if (first->ai_addrlen == address->ai_addrlen &&
		    memcmp(first->ai_addr, address->ai_addr, address->ai_addrlen) == 0)
			return true;
	return false;
}

static struct error *refuse_address(const char *name, int code)
{
	return error_hint(error_system(code, "cannot listen on %s", name), "%s",
			  code == EADDRINUSE ? "choose another port, or end the program that has it"
			  : code == EACCES   ? "choose a port from 1024 up"
					   : "give an address of this machine, or 0.0.0.0 for all");
}

static struct error *bind_all(struct listener *listener, const char *name)
{
	SCOPED(addresses) addresses = { 0 };
	int code = 0;

	TRY(endpoint_resolve(name, &addresses));
	for (const struct addrinfo *at = addresses.first; at; at = at->ai_next) {
		if (is_repeat(at, addresses.first))
			continue;

		AUTO_CLOSE int fd = endpoint_socket(at);

		if (fd < 0 || bind(fd, at->ai_addr, at->ai_addrlen) != 0 ||
		    listen(fd, SOMAXCONN) != 0) {
			code = errno;
			/* A name may have an address in a family that this machine lacks. */
			if (code == EADDRNOTAVAIL || code == EAFNOSUPPORT)
				continue;
			return refuse_address(name, code);
		}
		TRY(watch(listener, fd));
		TRY(ARRAY_PUSH(&listener->sockets, fd));
		take_fd(&fd);
	}
	return listener->sockets.count ? NULL : refuse_address(name, code);
}

struct error *listener_create(const char *name, FILE *messages, struct listener **out)
{
	AUTO(listener) *listener = NULL;

	file_raise_descriptor_limit();
	TRY_ALLOC(listener = calloc(1, sizeof(*listener)));
	listener->messages = messages;
	listener->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (listener->epoll_fd < 0)
		return error_system(errno, "cannot listen on %s", name);
	TRY(ARRAY_RESERVE(&listener->unidentified, LISTENER_MOST_UNIDENTIFIED));
	TRY(bind_all(listener, name));
	*out = TAKE(listener);
	return NULL;
}

void listener_destroy(struct listener *listener)
{
	ARRAY_EACH(fd, &listener->sockets)
		close(*fd);
	ARRAY_EACH(connection, &listener->unidentified)
		connection_reset(connection);
	cleanup_close(&listener->epoll_fd);
	free(listener->sockets.items);
	free(listener->unidentified.items);
	free(listener);
}

int listener_fd(const struct listener *listener)
{
	return listener->epoll_fd;
}

static struct connection take_unidentified(struct listener *listener, struct connection *place)
{
	struct connection connection = *place;
	struct connection *end = listener->unidentified.items + listener->unidentified.count--;

	memmove(place, place + 1, (end - place - 1) * sizeof(*place));
	epoll_ctl(listener->epoll_fd, EPOLL_CTL_DEL, connection.fd, NULL);
	return connection;
}

static void drop_unidentified(struct listener *listener, struct connection *place)
{
	struct connection connection = take_unidentified(listener, place);

	connection_reset(&connection);
}

static struct error *accept_connection(struct listener *listener, int socket_fd)
{
	struct sockaddr_storage peer;
	socklen_t size = sizeof(peer);
	int fd = accept4(socket_fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
	bool has_no_descriptor = fd < 0 && (errno == EMFILE || errno == ENFILE);

	if (has_no_descriptor && !listener->unidentified.count)
		return error_hint(error_system(errno, "cannot accept a connection"),
				  "raise the limit on open files (ulimit -n)");
	if (has_no_descriptor ||
	    (fd >= 0 && listener->unidentified.count == LISTENER_MOST_UNIDENTIFIED))
		drop_unidentified(listener, listener->unidentified.items);
	if (fd < 0)
		return NULL;

	struct connection *connection =
		&listener->unidentified.items[listener->unidentified.count++];

	*connection = (struct connection){ .fd = fd };
	getnameinfo((struct sockaddr *)&peer, size, connection->address,
		    sizeof(connection->address), NULL, 0, NI_NUMERICHOST);
	return watch(listener, fd);
}

static void read_first_bytes(struct listener *listener, struct connection *connection,
			     struct connection *out)
{
	ssize_t got = read(connection->fd, connection->first_bytes + connection->size,
			   sizeof(connection->first_bytes) - connection->size);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got > 0 && (connection->size += got) < sizeof(connection->first_bytes))
		return;
	if (got > 0 &&
	    log_identify(connection->first_bytes, connection->size, &connection->recording)) {
		*out = take_unidentified(listener, connection);
		return;
	}
	if (connection->size && ++listener->ignored_count <= MOST_IGNORED_NOTICES)
		notice(listener->messages, "ignored a connection from %s, which sent no log%s",
		       connection->address,
		       listener->ignored_count == MOST_IGNORED_NOTICES ? "; no more will be listed"
								       : "");
	drop_unidentified(listener, connection);
}

static struct connection *find_unidentified(struct listener *listener, int fd)
{
	ARRAY_EACH(connection, &listener->unidentified)
		if (connection->fd == fd)
			return connection;
	return NULL;
}

struct error *listener_next(struct listener *listener, struct connection *out)
{
	struct epoll_event event;

	out->fd = -1;
	for (int step = 0; step < MOST_STEPS && out->fd < 0; step++) {
		if (epoll_wait(listener->epoll_fd, &event, 1, 0) <= 0)
			break;

		struct connection *connection = find_unidentified(listener, event.data.fd);

		if (connection)
			read_first_bytes(listener, connection, out);
		else
			TRY(accept_connection(listener, event.data.fd));
	}
	return NULL;
}
