// Input and output on one half of a buffer, while a kernel has the other. All of it is correct.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <thread>

constexpr int HALF = 1 << 16;

__global__ void fill(char *p) { p[threadIdx.x] = 1; }

template <class Call>
void with_buffers(const char *name, Call call) {
  for (bool is_managed : {false, true}) {
    char *p;
    is_managed ? cudaMallocManaged(&p, 2 * HALF) : cudaMallocHost(&p, 2 * HALF);
    fill<<<1, 32>>>(p);
    if (long moved = call(p + HALF); moved != HALF) printf("%s moved %ld\n", name, moved);
    cudaDeviceSynchronize();
    is_managed ? cudaFree(p) : cudaFreeHost(p);
  }
}

#define TRY(...) with_buffers(#__VA_ARGS__, [&](char *p) -> long { __VA_ARGS__; })

int main() {
  int file = open("data", O_RDWR | O_CREAT, 0600), zero = open("/dev/zero", O_RDONLY), pair[2];
  FILE *out = fopen("out", "w"), *in = fopen("/dev/zero", "r");
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  TRY(return write(file, p, HALF));
  TRY(return read(zero, p, HALF));
  TRY(return pread(file, p, HALF, 0));
  TRY(return fwrite(p, 1, HALF, out));
  TRY(return fread(p, 1, HALF, in));
  TRY(iovec v[] = {{p, 1}, {p + 1, HALF - 1}}; return readv(zero, v, 2));
  TRY(iovec v{p, HALF}; msghdr m{0, 0, &v, 1}; return sendmsg(pair[0], &m, 0));
  TRY(return recv(pair[1], p, HALF, MSG_WAITALL));
  TRY(return syscall(SYS_write, file, p, HALF));
  TRY(std::ofstream stream("out"); return stream.write(p, HALF).flush().tellp());
  // A call that another thread is already waiting in, when the next launch comes.
  TRY(cudaDeviceSynchronize(); long moved;
      std::thread reader([&] { moved = recv(pair[1], p, HALF, MSG_WAITALL); });
      usleep(20000); fill<<<1, 32>>>(p - HALF); static char more[HALF];
      send(pair[0], more, HALF, 0); reader.join(); return moved);
  puts("done");
}
