#include "requests.h"

#include "arguments.h"
#include "content.h"
#include "entries.h"
#include "results.h"

enum { REQUEST_VERSION = 1, MAX_ARGUMENTS = 5 };

// Indexed by NFS's numbers. The gateway answers the first and the last, NULL and COMMIT.
static const struct signature {
    procedure* run;
    enum { READS, CHANGES } effect;
    argument* arguments[MAX_ARGUMENTS];
} signatures[] = {
    [1] = {get_attributes, READS, {take_handle}},
    [2] = {set_attributes, CHANGES, {take_handle, take_settings, take_guard}},
    [3] = {look_up, READS, {take_handle, take_name}},
    [4] = {check_access, READS, {take_handle, take_count}},
    [5] = {read_link, READS, {take_handle}},
    [6] = {read_file, READS, {take_handle, take_offset, take_count}},
    [7] = {write_file, CHANGES, {take_handle, take_offset, take_count, skip_word, take_data}},
    [8] = {create_file, CHANGES, {take_handle, take_name, take_creation}},
    [9] = {make_directory, CHANGES, {take_handle, take_name, take_settings}},
    [10] = {make_symlink, CHANGES, {take_handle, take_name, take_settings, take_data}},
    [11] = {make_special, CHANGES, {take_handle, take_name, take_special}},
    [12] = {remove_file, CHANGES, {take_handle, take_name}},
    [13] = {remove_directory, CHANGES, {take_handle, take_name}},
    [14] = {rename_entry, CHANGES, {take_handle, take_name, take_handle, take_name}},
    [15] = {link_file, CHANGES, {take_handle, take_handle, take_name}},
    [16] = {list_names, READS, {take_handle, take_offset, take_verifier, take_count}},
    [17] = {list_with_attributes, READS, {take_handle, take_offset, take_verifier, skip_word, take_count}},
    [18] = {report_space, READS, {take_handle}},
    [19] = {report_transfer_limits, READS, {take_handle}},
    [20] = {report_name_limits, READS, {take_handle}},
};

// Returns null for a malformed request.
static const struct signature* parse(struct parser* parser) {
    if (take_word(parser) != REQUEST_VERSION) return NULL;
    const uint32_t number = take_word(parser);
    if (number == 0 || number >= sizeof signatures / sizeof *signatures) return NULL;
    const struct signature* signature = &signatures[number];
    take_user(parser);
    for (size_t index = 0; index < MAX_ARGUMENTS && signature->arguments[index]; index++) {
        signature->arguments[index](parser);
    }
    return parser->malformed ? NULL : signature;
}

bool files_answer(const struct mvee_request* request, bool ordered) {
    results.size = 0;
    struct parser parser = {.rest = {request->data, request->size}, .call.now = next_time(request->time)};
    memcpy(&parser.call.tag, request->random, sizeof parser.call.tag);
    const struct signature* signature = parse(&parser);
    if (!signature) return true;
    if (signature->effect == CHANGES && !ordered) return false;
    put_word(OK);
    const enum status status = parser.status != OK ? parser.status : signature->run(&parser.call);
    if (status != OK) {
        results.size = 0;
        put_word(status);
    }
    return true;
}

void files_load(void) {
    nodes_load();
    entries_load();
    content_load();
}

void files_unload(void) {
    content_unload();
    entries_unload();
    nodes_unload();
}

void files_flush(void) {
    table_flush(&nodes);
    table_flush(&entries);
    content_flush();
}
