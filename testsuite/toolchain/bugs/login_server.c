/* Usage: login_server [ROLE]
 * The demo's server. It greets one client on the loopback interface, and reads the name with no bound. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void read_line(int client, char* line) {
    char letter;
    while (read(client, &letter, 1) == 1 && letter != '\n') *line++ = letter;
    *line = '\0';
}

__attribute__((noinline)) static void answer(int client, const char* role) {
    const char* reply = strcmp(role, "admin") == 0 ? "Welcome, admin. The secret is 42.\n" : "Welcome, guest.\n";
    (void)!write(client, reply, strlen(reply));
}

__attribute__((noinline)) static void serve(int client, const char* granted_role) {
    char role[16];
    char name[16];
    snprintf(role, sizeof role, "%s", granted_role);
    read_line(client, name);
    answer(client, role);
}

int main(int argc, char** argv) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr*)&address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr*)&address, &size) != 0) {
        perror("login_server");
        return 1;
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    serve(accept(listener, NULL, NULL), argc > 1 ? argv[1] : "guest");
    return 0;
}
