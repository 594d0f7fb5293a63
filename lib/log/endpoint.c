#include "log/endpoint.h"

#include <ctype.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
	PROBE_INTERVAL_S = 5
};

bool endpoint_is_named_by(const char *name)
{
	return name[0] != '/' && name[0] != '.' && strchr(name, ':');
}

static struct error *refuse(const char *text, const char *why)
{
	return error_hint(
		error_usage("cannot take '%s' as HOST:PORT: %s", text, why),
		"write host:9000, [::1]:9000, or :9000 for loopback; for a file, write ./%s", text);
}

static bool parse_port(const char *text, unsigned long *port)
{
	char *end;

	text += strspn(text, " \t");
	*port = strtoul(text, &end, 10);
	return isdigit((unsigned char)*text) && !end[strspn(end, " \t\r\n")] && *port >= 1 &&
	       *port <= UINT16_MAX;
}

struct error *endpoint_parse(const char *text, struct endpoint *out)
{
	const char *host = text + strspn(text, " \t");
	const char *colon = strrchr(host, ':');
	unsigned long port;

	if (!colon || !parse_port(colon + 1, &port))
		return refuse(text, "it must end with a colon and a port from 1 to 65535");

	size_t length = colon - host;

	while (length && isblank((unsigned char)host[length - 1]))
		length--;
	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host++;
		length -= 2;
	} else if (memchr(host, '/', length)) {
		return refuse(text, "a host has no slash in its name");
	} else if (memchr(host, ':', length) || memchr(host, '[', length)) {
		return refuse(text, "an IPv6 address goes in brackets");
	}
	if (length >= sizeof(out->host))
		return refuse(text, "the host's name is too long");
	snprintf(out->host, sizeof(out->host), "%.*s", (int)length, host);
	snprintf(out->port, sizeof(out->port), "%u", (uint16_t)port);
	return NULL;
}

struct error *endpoint_resolve(const char *text, struct addresses *out)
{
	/* Without AI_PASSIVE, no host means the loopback addresses. */
	const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct endpoint endpoint = { 0 };

	TRY(endpoint_parse(text, &endpoint));

	int code = getaddrinfo(*endpoint.host ? endpoint.host : NULL, endpoint.port, &wanted,
			       &out->first);

	if (code)
		return error_hint(
			error_create("cannot find the host %s: %s", endpoint.host,
				     code == EAI_SYSTEM ? strerror(errno) : gai_strerror(code)),
			"check its spelling or give its address; for a file, write ./%s", text);
	return NULL;
}

void addresses_release(struct addresses *addresses)
{
	if (addresses->first)
		freeaddrinfo(TAKE(addresses->first));
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

int endpoint_socket(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	/* The connections that a listener accepts inherit all of these. */
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_INTERVAL_S);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_INTERVAL_S);
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, ENDPOINT_SILENCE_S * 1000);
	if (address->ai_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
	return fd;
}
