/* Runs each program that weft_exported_cases wrote in this folder, and writes its outputs' bytes. */
#include <stdio.h>
#include <weft/exported.h>

enum { kMostOutputs = 256 };

static int run(const weft_program* program, const char* weights, const char* path, size_t count,
               const int64_t* sizes, size_t rank) {
  const weft_array input = {WEFT_UINT8, rank, sizes, NULL};
  weft_array outputs[kMostOutputs];
  weft_model* model = NULL;
  if (weft_open(program, weights, &model) || weft_run(model, &input, 1, outputs, count)) {
    printf("%s: %s\n", weights, weft_last_error());
    return 1;
  }
  FILE* file = fopen(path, "wb");
  for (size_t k = 0; k < count; ++k) fwrite(outputs[k].data, 1, (size_t)outputs[k].sizes[0], file);
  weft_close(model);
  return fclose(file) != 0;
}

#define CASE(name, count, ...)                                                       \
  {                                                                                  \
    extern const weft_program name##_program;                                        \
    const int64_t sizes[] = {__VA_ARGS__};                                           \
    failures += run(&name##_program, #name ".safetensors", #name ".out", count, sizes, \
                    sizeof sizes / sizeof *sizes);                                   \
  }

int main(void) {
  int failures = 0;
#include "cases.txt"
  return failures != 0;
}
