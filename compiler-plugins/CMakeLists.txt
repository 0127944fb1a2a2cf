add_library(mvee_bundle STATIC bundle/bundle.cpp)
set_target_properties(mvee_bundle PROPERTIES POSITION_INDEPENDENT_CODE ON)
