#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "support/target.hpp"

int main(int argc, char** argv) {
  const epifuse::test::Runtime runtime;
  return doctest::Context(argc, argv).run();
}
