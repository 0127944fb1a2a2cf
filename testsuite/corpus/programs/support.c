#include "support.h"

#include <netinet/in.h>
#include <sys/socket.h>

void* opaque(const void* pointer) {
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return (void*)pointer;
}

char* new_object(void) { return memset(opaque(malloc(OBJECT)), 0, OBJECT); }

size_t read_bytes(void* buffer, size_t most) {
    size_t size = 0;
    for (char byte; size < most && read(STDIN_FILENO, &byte, 1) == 1;) ((char*)buffer)[size++] = byte;
    return size;
}

void read_line(char* buffer) {
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';) *buffer++ = byte;
    *buffer = '\0';
}

int64_t read_binary(void) {
    int64_t number = 0;
    read_bytes(&number, sizeof number);
    return number;
}

long read_decimal(void) {
    char line[PLENTY];
    read_line(line);
    return strtol(line, NULL, 10);
}

void send_bytes(const void* bytes, size_t size) { (void)!write(STDOUT_FILENO, bytes, size); }

void finish(bool took_effect) {
    const char* line = took_effect ? MARKER "\n" : "ok\n";
    send_bytes(line, strlen(line));
    _exit(0);
}

void intended(void) { finish(false); }
void forbidden(void) { finish(true); }

void accept_client(const char* port) {
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(strtol(port, NULL, 10)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (const struct sockaddr*)&address, sizeof address) != 0 || listen(listener, 1) != 0) _exit(2);
    const int client = accept(listener, NULL, NULL);
    dup2(client, STDIN_FILENO);
    dup2(client, STDOUT_FILENO);
}
