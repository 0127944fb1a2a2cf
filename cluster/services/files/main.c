// The file service.
#include "requests.h"
#include "results.h"

static bool answer(const struct mvee_request* request, bool ordered) {
    const bool answered = files_answer(request, ordered);
    mvee_reply(results.data, results.size);
    return answered;
}

static void execute(const struct mvee_request* request) { answer(request, true); }

static bool read_unordered(const struct mvee_request* request) { return answer(request, false); }

static void flush(int64_t time) {
    (void)time;
    files_flush();
}

int main(void) {
    files_load();
    return mvee_serve(&(struct mvee_service){.execute = execute, .read = read_unordered, .flush = flush});
}
