#ifndef MVEE_OBJECTS_REQUESTS_H
#define MVEE_OBJECTS_REQUESTS_H

#include "../mvee_service.h"

void objects_execute(const struct mvee_request* request);

#endif
