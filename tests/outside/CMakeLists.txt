# Someone else's project, which knows ringtrace only as it is installed.
cmake_minimum_required(VERSION 3.19)
project(outside C CXX)

foreach(unfit 0.999 1.0 0.1...<0.2 0.1...0.1.9)
  find_package(ringtrace ${unfit} QUIET)
  if(ringtrace_FOUND)
    message(FATAL_ERROR "ringtrace ${ringtrace_VERSION} was taken for ${unfit}")
  endif()
endforeach()
find_package(ringtrace 0.1 REQUIRED)
find_package(ringtrace ${ringtrace_VERSION} EXACT REQUIRED)

foreach(kind "" _static)
  add_executable(greet${kind} greet.cpp)
  target_link_libraries(greet${kind} PRIVATE ringtrace::ringtrace${kind})
  add_executable(print${kind} "${EXAMPLES}/print_events.c")
  target_link_libraries(print${kind} PRIVATE ringtrace::reader${kind})
endforeach()
