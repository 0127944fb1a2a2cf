// The stateful firewall.
#include "requests.h"
#include "state.h"

int main(void) {
    state_load();
    return mvee_serve(&(struct mvee_service){.execute = firewall_execute, .read = firewall_read, .flush = state_flush});
}
