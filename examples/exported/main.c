/* Runs an exported model of one float32 input on raw elements from standard input, and writes those
 * of its first output.
 * usage: run_model WEIGHTS SIZE... < input > output */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

enum { kMostDims = 8 };

static size_t element_count(const weft_array* array) {
  size_t count = 1;
  for (size_t dim = 0; dim < array->rank; ++dim) count *= (size_t)array->sizes[dim];
  return count;
}

static int fail(const char* why) {
  fprintf(stderr, "%s\n", why);
  return 1;
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 2 + kMostDims) return fail("usage: run_model WEIGHTS SIZE...");
  weft_model* model = NULL;
  if (weft_open(&model_program, argv[1], &model) != WEFT_OK) return fail(weft_last_error());
  if (argc == 2) return printf("%s", model_inputs) < 0;

  int64_t sizes[kMostDims];
  weft_array input = {WEFT_FLOAT32, (size_t)argc - 2, sizes, NULL};
  for (size_t dim = 0; dim < input.rank; ++dim) sizes[dim] = atoll(argv[2 + dim]);
  float* elements = calloc(element_count(&input), sizeof(float));
  if (!elements || fread(elements, sizeof(float), element_count(&input), stdin) < element_count(&input))
    return fail("the input has fewer elements than its sizes say");
  input.data = elements;

  weft_array outputs[model_output_count];
  if (weft_run(model, &input, 1, outputs, model_output_count) != WEFT_OK) return fail(weft_last_error());
  fwrite(outputs[0].data, sizeof(float), element_count(&outputs[0]), stdout);
  weft_close(model);
  free(elements);
  return 0;
}
