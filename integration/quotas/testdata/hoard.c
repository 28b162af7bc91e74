// Usage: hoard KIND AMOUNT [PROCESSES]
//
// Each process makes the kernel hold AMOUNT of a KIND, or as much as it is allowed. The
// program prints the total, and keeps it until its input ends.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char block[60000];

static long fill(int fd) {
	long held = 0, sent;
	fcntl(fd, F_SETFL, O_NONBLOCK);
	while ((sent = write(fd, block, sizeof block)) > 0) held += sent;
	return held;
}

// bound returns a socket on a free port of the loopback, and its address.
static int bound(int type, struct sockaddr_in *at) {
	*at = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof *at;
	int s = socket(AF_INET, type, 0);
	return bind(s, (void *)at, size) || getsockname(s, (void *)at, &size) ? -1 : s;
}

// dial connects to the process's one listener.
static int dial(int accepted) {
	static struct sockaddr_in at;
	static int listener;
	if (!listener) listen(listener = bound(SOCK_STREAM, &at), 1000);
	int s = socket(AF_INET, SOCK_STREAM, 0);
	return connect(s, (void *)&at, sizeof at) || (accepted && accept(listener, 0, 0) < 0) ? -1 : s;
}

// Each of these takes a little more, and returns how much: bytes for the first group.

static long tcp(void) { return fill(dial(1)); }

// The connection waits in the accept queue, with its data and without a sender.
static long unaccepted(void) {
	int s = dial(0);
	long sent = send(s, block, sizeof block, MSG_DONTWAIT);
	close(s);
	return sent;
}

static long udp(void) {
	struct sockaddr_in at;
	int s = bound(SOCK_DGRAM, &at), queued = 0;
	sendto(s, block, sizeof block, 0, (void *)&at, sizeof at);
	poll(&(struct pollfd){s, POLLIN}, 1, 500);
	ioctl(s, FIONREAD, &queued);
	return queued;
}

static long corked(void) {
	struct sockaddr_in at;
	return sendto(bound(SOCK_DGRAM, &at), block, sizeof block, MSG_MORE, (void *)&at, sizeof at);
}

// The kernel answers a request that it does not know with a copy.
static long netlink(void) {
	static struct { struct nlmsghdr head; char body[60000]; } request = {{sizeof request, 0x7fff, NLM_F_REQUEST}};
	return send(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), &request, sizeof request, 0);
}

static long local(void) {
	int ends[2];
	return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? 0 : fill(ends[0]);
}

static long pipes(void) {
	int ends[2];
	if (pipe(ends)) return 0;
	fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
	return fill(ends[1]);
}

static long messages(void) {
	struct { long type; char text[8192]; } message = {1};
	return msgsnd(msgget(IPC_PRIVATE, 0600), &message, sizeof message.text, IPC_NOWAIT) ? 0 : sizeof message.text;
}

static long aio(void) {
	unsigned long context = 0;
	return syscall(SYS_io_setup, 1024, &context) == 0;
}

static long timers(void) {
	timer_t timer;
	return timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer) == 0;
}

static long signals(void) {
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, 0);
	return sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0;
}

static long queues(void) {
	static int count;
	char name[64];
	sprintf(name, "/hoard-%d-%d", getpid(), count++);
	return mq_open(name, O_CREAT | O_RDWR, 0600, NULL) >= 0 && mq_unlink(name) == 0;
}

static long locked(void) {
	int id = shmget(IPC_PRIVATE, 1 << 20, 0600);
	shmat(id, 0, 0);
	shmctl(id, IPC_RMID, 0);
	return shmctl(id, SHM_LOCK, 0) == 0;
}

static long inotify(void) { return inotify_init() >= 0; }

static long filters(void) {
	struct sock_fprog accept_all = {1, &(struct sock_filter){BPF_RET, 0, 0, -1}};
	return setsockopt(socket(AF_INET, SOCK_DGRAM, 0), SOL_SOCKET, SO_ATTACH_FILTER, &accept_all, sizeof accept_all) == 0;
}

// Without a reservation this succeeds even if the host's pool is empty, and takes nothing.
static long huge(void) {
	return mmap(0, 2 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static const struct { const char *name; long (*take)(void); } kinds[] = {
	{"tcp", tcp}, {"unaccepted", unaccepted}, {"udp", udp}, {"corked", corked}, {"netlink", netlink},
	{"unix", local}, {"pipes", pipes}, {"messages", messages}, {"aio", aio}, {"timers", timers},
	{"signals", signals}, {"queues", queues}, {"locked", locked}, {"inotify", inotify},
	{"filters", filters}, {"huge", huge},
};

int main(int argc, char **argv) {
	size_t kind = 0;
	while (strcmp(kinds[kind].name, argv[1]))
		if (++kind == sizeof kinds / sizeof *kinds) return 2;
	int processes = argc > 3 ? atoi(argv[3]) : 1, totals[2];
	if (pipe(totals)) return 2;
	int first = 1;
	for (int i = 1; i < processes && first; i++) first = fork() != 0;

	long held = 0, more;
	while (held < atol(argv[2]) && (more = kinds[kind].take()) > 0) held += more;
	if (!first) return write(totals[1], &held, sizeof held) < 0 || pause();

	for (int i = 1; i < processes && read(totals[0], &more, sizeof more) > 0; i++) held += more;
	dprintf(1, "%ld\n", held);
	return read(0, block, 1) < 0;
}
