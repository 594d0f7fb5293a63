#include "source/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/file.h"
#include "log/endpoint.h"

enum {
	MOST_STRANGER_NOTICES = 3,
	MOST_STEPS = 64, /* in one call, so that a flood of connections starves nobody */
};

struct listener {
	FILE *messages;
	int epoll_fd;
	ARRAY(int) sockets;
	ARRAY(struct caller) silent; /* oldest first */
	uint64_t strangers;
};

void caller_refuse(struct caller *caller)
{
	const struct linger reset = { .l_onoff = 1 };

	setsockopt(caller->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	close(take_fd(&caller->fd));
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
	TRY(ARRAY_RESERVE(&listener->silent, LISTENER_MOST_SILENT));
	TRY(bind_all(listener, name));
	*out = TAKE(listener);
	return NULL;
}

void listener_destroy(struct listener *listener)
{
	ARRAY_EACH(fd, &listener->sockets)
		close(*fd);
	ARRAY_EACH(caller, &listener->silent)
		caller_refuse(caller);
	cleanup_close(&listener->epoll_fd);
	free(listener->sockets.items);
	free(listener->silent.items);
	free(listener);
}

int listener_fd(const struct listener *listener)
{
	return listener->epoll_fd;
}

static struct caller take_silent(struct listener *listener, struct caller *place)
{
	struct caller caller = *place;
	struct caller *end = listener->silent.items + listener->silent.count--;

	memmove(place, place + 1, (end - place - 1) * sizeof(*place));
	epoll_ctl(listener->epoll_fd, EPOLL_CTL_DEL, caller.fd, NULL);
	return caller;
}

static void drop_silent(struct listener *listener, struct caller *place)
{
	struct caller caller = take_silent(listener, place);

	caller_refuse(&caller);
}

static struct error *admit(struct listener *listener, int socket_fd)
{
	struct sockaddr_storage peer;
	socklen_t size = sizeof(peer);
	int fd = accept4(socket_fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
	bool has_no_descriptor = fd < 0 && (errno == EMFILE || errno == ENFILE);

	if (has_no_descriptor && !listener->silent.count)
		return error_hint(error_system(errno, "cannot accept a connection"),
				  "raise the limit on open files (ulimit -n)");
	if (has_no_descriptor || (fd >= 0 && listener->silent.count == LISTENER_MOST_SILENT))
		drop_silent(listener, listener->silent.items);
	if (fd < 0)
		return NULL;

	struct caller *caller = &listener->silent.items[listener->silent.count++];

	*caller = (struct caller){ .fd = fd };
	getnameinfo((struct sockaddr *)&peer, size, caller->address, sizeof(caller->address), NULL,
		    0, NI_NUMERICHOST);
	return watch(listener, fd);
}

static void hear(struct listener *listener, struct caller *caller, struct caller *out)
{
	ssize_t got = read(caller->fd, caller->first_bytes + caller->size,
			   sizeof(caller->first_bytes) - caller->size);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got > 0 && (caller->size += got) < sizeof(caller->first_bytes))
		return;
	if (got > 0 && log_identify(caller->first_bytes, caller->size, &caller->recording)) {
		*out = take_silent(listener, caller);
		return;
	}
	if (caller->size && ++listener->strangers <= MOST_STRANGER_NOTICES)
		notice(listener->messages, "ignored a connection from %s, which sent no log%s",
		       caller->address,
		       listener->strangers == MOST_STRANGER_NOTICES ? "; no more will be listed"
								    : "");
	drop_silent(listener, caller);
}

static struct caller *find_silent(struct listener *listener, int fd)
{
	ARRAY_EACH(caller, &listener->silent)
		if (caller->fd == fd)
			return caller;
	return NULL;
}

struct error *listener_next(struct listener *listener, struct caller *out)
{
	struct epoll_event event;

	out->fd = -1;
	for (int step = 0; step < MOST_STEPS && out->fd < 0; step++) {
		if (epoll_wait(listener->epoll_fd, &event, 1, 0) <= 0)
			break;

		struct caller *caller = find_silent(listener, event.data.fd);

		if (caller)
			hear(listener, caller, out);
		else
			TRY(admit(listener, event.data.fd));
	}
	return NULL;
}
