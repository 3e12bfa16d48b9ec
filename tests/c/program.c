// A C program that knows nothing of Kokkos: its lifetime, streams, options and mistakes.
#include <epifuse/epifuse.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 3000, COLUMNS = 5, SIZE = ROWS * COLUMNS };

static int failures;
static const int64_t shape[] = {ROWS, COLUMNS};

static void check(bool good, int line) {
  if (!good) printf("line %d failed; the last message was: %s\n", line, epifuse_error_message());
  failures += !good;
}
#define CHECK(condition) check(condition, __LINE__)
#define SUCCEEDS(call) CHECK((call) == EPIFUSE_SUCCESS)
#define REFUSES(call, words) CHECK((call) == EPIFUSE_ERROR && strstr(epifuse_error_message(), words) != NULL)

static epifuse_status run_one(epifuse_tensor x, epifuse_stage stage, const epifuse_options* options) {
  const epifuse_stage pipeline[] = {epifuse_source(x), stage};
  return epifuse_run(pipeline, 2, x, options);
}

/// y = relu(x) and its column sums, with x(i, j) = j - 1, on a stream and with a workspace of our own.
static void computes(int memory) {
  static float values[SIZE + COLUMNS];
  for (int i = 0; i < SIZE; ++i) values[i] = (float)(i % COLUMNS - 1);
  void* data = NULL;
  SUCCEEDS(epifuse_allocate(memory, sizeof values, &data));
  SUCCEEDS(epifuse_copy(data, memory, values, EPIFUSE_HOST_MEMORY, sizeof values));
  const epifuse_tensor x = epifuse_row_major(data, memory, EPIFUSE_F32, 2, shape);
  const epifuse_tensor sums = epifuse_row_major((float*)data + SIZE, memory, EPIFUSE_F32, 1, shape + 1);
  const epifuse_stage pipeline[] = {epifuse_source(x), epifuse_activation(epifuse_named("relu")),
                                    epifuse_column_sums(sums, false)};

  epifuse_options options = {.path = EPIFUSE_PATH_KOKKOS};
  epifuse_route route;
  SUCCEEDS(epifuse_explain(pipeline, 3, x, &options, &route));
  CHECK(route.path == EPIFUSE_PATH_KOKKOS && strstr(route.reason, "options") != NULL);
  options.path = EPIFUSE_PATH_AUTOMATIC;
  SUCCEEDS(epifuse_explain(pipeline, 3, x, &options, &route));
  CHECK(route.path == EPIFUSE_PATH_FAST && strstr(route.candidates, route.configuration) == route.candidates);
  SUCCEEDS(epifuse_stream_create(&options.stream));
  SUCCEEDS(epifuse_allocate(memory, route.workspace_bytes, &options.workspace));
  REFUSES(epifuse_run(pipeline, 3, x, &options), "the workspace has 0 bytes");
  options.workspace_bytes = route.workspace_bytes;
  options.configuration = "nonesuch";
  REFUSES(epifuse_run(pipeline, 3, x, &options), "\"nonesuch\" does not fit");
  options.configuration = route.configuration;
  SUCCEEDS(epifuse_run(pipeline, 3, x, &options));
  SUCCEEDS(epifuse_synchronize(options.stream));

  SUCCEEDS(epifuse_copy(values, EPIFUSE_HOST_MEMORY, data, memory, sizeof values));
  int wrong = 0;
  for (int i = 0; i < SIZE + COLUMNS; ++i) {
    const int expected = i % COLUMNS > 1 ? i % COLUMNS - 1 : 0;
    wrong += values[i] != (float)(i < SIZE ? expected : expected * ROWS);
  }
  CHECK(wrong == 0);
  SUCCEEDS(epifuse_stream_destroy(options.stream));
  SUCCEEDS(epifuse_free(options.workspace));
  SUCCEEDS(epifuse_free(data));
  REFUSES(epifuse_free(data), "freed before");
}

static double times(double value, void* factor) { return value * *(double*)factor; }

static void maps_and_strides(void) {
  double values[] = {1, 2, 3, 4, 5, 6};
  double factor = 0.1;
  const int64_t extent = 3;
  const int64_t stride = -2;
  const epifuse_tensor odd =
      epifuse_strided(values + 5, EPIFUSE_HOST_MEMORY, EPIFUSE_F64, 1, &extent, &stride);
  SUCCEEDS(run_one(odd, epifuse_map(times, &factor), NULL));
  for (int i = 0; i < 6; ++i) CHECK(values[i] == (i % 2 ? (i + 1) * factor : i + 1));
}

static void tunes(epifuse_tensor x) {
  const char* const file = "c_tuning.json";
  epifuse_options options = {0};
  remove(file);
  SUCCEEDS(epifuse_tuner_create(&options.tuner));
  SUCCEEDS(epifuse_tuner_load(options.tuner, file));
  SUCCEEDS(run_one(x, epifuse_activation(epifuse_named("relu")), &options));
  SUCCEEDS(epifuse_tuner_save(options.tuner, file));
  SUCCEEDS(epifuse_tuner_load(options.tuner, file));
  CHECK(remove(file) == 0);
  REFUSES(epifuse_tuner_load(options.tuner, "."), "regular file");
  epifuse_tuner_destroy(options.tuner);
}

static void refuses_mistakes(epifuse_tensor x) {
  const epifuse_tensor one = epifuse_integer(1);
  const epifuse_stage relu = epifuse_activation(epifuse_named("relu"));
  const epifuse_stage unfilled = {{0}};
  REFUSES(run_one(x, epifuse_activation(epifuse_named("gelu")), NULL),
          "stage 1 (activation): there is no activation \"gelu\"; there are relu, elu");
  REFUSES(run_one(x, epifuse_binary("plus", one), NULL), "no operation \"plus\"; there are add");
  REFUSES(run_one(x, epifuse_bias(one), NULL), "bias must be a tensor, not a number");
  REFUSES(run_one(x, epifuse_bias(epifuse_transpose(x)), NULL), "bias has shape [5, 3000]");
  REFUSES(run_one(x, epifuse_bias(epifuse_row_major(x.data, x.memory, x.type, 7, shape)), NULL),
          "0 to 6 axes");
  REFUSES(run_one(x, epifuse_bias(epifuse_row_major(x.data, x.memory, 99, 2, shape)), NULL), "type 99");
  REFUSES(run_one(x, epifuse_bias(epifuse_row_major(x.data, x.memory, 0, 2, shape)), NULL), "but no type");
  REFUSES(run_one(x, epifuse_dropout(one, epifuse_number(1), one, NULL), NULL),
          "seed must be an epifuse_integer");
  REFUSES(run_one(x, unfilled, NULL), "stage 1 was not made by a function of epifuse");
  REFUSES(run_one(x, epifuse_source(x), NULL), "one epifuse_source or epifuse_matmul, at its start");
  REFUSES(epifuse_run(&relu, 1, x, NULL), "at its start");
  REFUSES(epifuse_run(NULL, 0, x, NULL), "at its start");
  REFUSES(run_one(x, relu, &(epifuse_options){.path = 3}), "not an epifuse_path");

  epifuse_tensor elsewhere = x;
  elsewhere.memory = x.memory == EPIFUSE_HOST_MEMORY ? EPIFUSE_DEVICE_MEMORY : EPIFUSE_HOST_MEMORY;
  REFUSES(run_one(x, epifuse_bias(elsewhere), NULL), "cannot reach; copy it there first");
  if (x.memory == EPIFUSE_HOST_MEMORY) REFUSES(run_one(elsewhere, relu, NULL), "EPIFUSE_BACKEND=cuda or hip");
}

int main(void) {
  const int memory = epifuse_default_memory();
  void* data = NULL;
  CHECK(epifuse_allocate(memory, 4, &data) == EPIFUSE_NOT_INITIALIZED);
  REFUSES(epifuse_finalize(), "no epifuse_initialize matches");
  SUCCEEDS(epifuse_initialize());
  SUCCEEDS(epifuse_initialize());
  SUCCEEDS(epifuse_finalize());

  computes(memory);
  computes(EPIFUSE_HOST_MEMORY);
  maps_and_strides();
  SUCCEEDS(epifuse_allocate(memory, SIZE * sizeof(float), &data));
  const epifuse_tensor x = epifuse_row_major(data, memory, EPIFUSE_F32, 2, shape);
  tunes(x);
  refuses_mistakes(x);
  epifuse_stream* stream = NULL;
  if (memory == EPIFUSE_HOST_MEMORY) {
    REFUSES(epifuse_stream_wrap(NULL, &stream), "no GPU backend");
  } else {
    // The runtime's own default stream.
    SUCCEEDS(epifuse_stream_wrap(NULL, &stream));
    SUCCEEDS(run_one(x, epifuse_bias(x), &(epifuse_options){.stream = stream}));
    SUCCEEDS(epifuse_stream_destroy(stream));
  }
  SUCCEEDS(epifuse_free(data));

  SUCCEEDS(epifuse_finalize());
  CHECK(run_one(x, epifuse_bias(x), NULL) == EPIFUSE_NOT_INITIALIZED);
  REFUSES(epifuse_initialize(), "cannot start again");
  printf("epifuse %s, %s: %d checks failed\n", epifuse_version(), epifuse_backend(), failures);
  return failures != 0;
}
