// No static object in the library is ever destroyed, LLVM's included. So the host's own static
// objects and threads may go on using weft while the process exits.
//
// The linker sends the library's calls that would register a destructor here. That is why no file
// of the library includes <iostream>: the streams are flushed when its last static object dies.

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker gives the name
extern "C" [[gnu::visibility("hidden")]] int __wrap___cxa_atexit(void (*)(void*), void*, void*) {
  return 0;
}
