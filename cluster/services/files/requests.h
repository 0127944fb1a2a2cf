// The handlers of the file service. docs/files.md describes its requests and replies.
#ifndef MVEE_FILES_REQUESTS_H
#define MVEE_FILES_REQUESTS_H

#include "../mvee_service.h"

void files_load(void);
void files_unload(void);
void files_execute(const struct mvee_request* request);
bool files_read(const struct mvee_request* request);
void files_flush(int64_t time);

#endif
