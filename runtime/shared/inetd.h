/* What the executors tell libbacktalk-inetd.so. Each variable holds tcp:N, udp:N or unix:PATH. */
#pragma once

#define INETD_STDIO "BACKTALK_STDIO"       /* each connection becomes standard input and output */
#define INETD_LISTENER "BACKTALK_LISTENER" /* the listening socket becomes descriptor 3 */

/* 4 or 6: the socket is bound to all addresses of that family, and not to 127.0.0.1. */
#define INETD_WILDCARD "BACKTALK_WILDCARD"
